import { condition, setHandler } from '@temporalio/workflow';
import { wakeSignal } from '../../model/contract/signals.js';

/** Handles the wake signal. It remembers one that comes while the workflow is busy, so that none is missed. */
export class Wakeups {
  private woken = false;

  constructor() {
    setHandler(wakeSignal, () => this.wake(), { description: 'Read the cluster again now' });
  }

  wake(): void {
    this.woken = true;
  }

  async next(timeoutMs: number): Promise<void> {
    await condition(() => this.woken, Math.max(1, timeoutMs));
    this.woken = false;
  }
}
