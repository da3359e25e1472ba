import { pause } from '../../util/waiting.js';
import type { Process } from '../process.js';

export const SYNC_MS = 200;

/** Looks again at once while anything is unsettled or has just changed, and otherwise rests, as the real kubelet does. */
export class Pace {
  private stirred = new AbortController();

  constructor(private readonly self: Process) {
    self.signal.addEventListener('abort', () => this.stir());
  }

  stir(): void {
    this.stirred.abort();
  }

  /** `sync` gives whether all is settled. */
  repeat(topic: string, sync: () => Promise<boolean>): Promise<void> {
    return this.self.repeat(topic, SYNC_MS, async () => {
      const { kubeletRestMs } = this.self.machine.timings;
      const { signal } = (this.stirred = new AbortController());
      if ((await sync()) && kubeletRestMs > 0) await pause(kubeletRestMs, signal);
    });
  }
}
