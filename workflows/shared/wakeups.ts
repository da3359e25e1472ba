import { condition, defineSignal, setHandler, workflowInfo } from '@temporalio/workflow';
import { WAKE_SIGNAL } from '../../model/contract/names.js';

const MOST_HISTORY_EVENTS = 1000;
const MOST_HISTORY_BYTES = 2 ** 21;

/** A workflow that runs for ever then starts afresh, which keeps its replay quick. A large fleet's events are large. */
export function isHistoryFull(): boolean {
  const { historyLength, historySize } = workflowInfo();
  return historyLength >= MOST_HISTORY_EVENTS || historySize >= MOST_HISTORY_BYTES;
}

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
