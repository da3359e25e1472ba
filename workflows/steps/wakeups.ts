import { condition, defineSignal, setHandler } from '@temporalio/workflow';
import { WAKE_SIGNAL } from '../../model/names.js';

/** A workflow that runs for ever starts afresh at this length, which keeps its replay quick. */
export const MOST_HISTORY_EVENTS = 1000;

/** Remembers a wake-up that comes while the workflow is busy, so that none is missed. */
export class Wakeups {
  private woken = false;

  constructor() {
    setHandler(defineSignal(WAKE_SIGNAL), () => this.wake(), { description: 'Look at the cluster again now' });
  }

  wake(): void {
    this.woken = true;
  }

  async next(timeoutMs: number): Promise<void> {
    await condition(() => this.woken, Math.max(1, timeoutMs));
    this.woken = false;
  }
}
