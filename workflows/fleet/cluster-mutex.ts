import { continueAsNew, defineSignal, setCurrentDetails, setHandler } from '@temporalio/workflow';
import { REQUEST_SLOT_SIGNAL } from '../../model/contract/names.js';
import type { SlotRequest } from '../../model/contract/progress.js';
import { activities } from '../shared/activities.js';
import { isHistoryFull, Wakeups } from '../shared/wakeups.js';

const MOST_SHOWN = 100;
const WAITING_MS = 60_000;
const IDLE_MS = 24 * 60 * 60_000;

/**
 * Queues requests for a slot, first come first served. The Lease is the truth and waiters repeat their requests, so
 * losing this workflow loses only the order.
 */
export async function clusterMutex(carried: { queue?: SlotRequest[] } = {}): Promise<never> {
  let queue = carried.queue ?? [];
  const wakeups = new Wakeups();
  setHandler(defineSignal<[SlotRequest]>(REQUEST_SLOT_SIGNAL), (request) => {
    const place = queue.findIndex(({ host }) => host === request.host);
    queue = place < 0 ? [...queue, request] : queue.map((queued, index) => (index === place ? request : queued));
    wakeups.wake();
  });

  while (!isHistoryFull()) {
    if (queue.length > 0) {
      const asked = queue;
      const left = await activities(`Grant free slots: ${asked.length} waiting`, 'endless').grantSlots(asked);
      queue = queue.filter((request) => !asked.includes(request) || !left.includes(request.runId));
    }
    const lines = queue.slice(0, MOST_SHOWN).map(({ host, action }, index) => `${index + 1}. ${host}, to ${action}`);
    if (queue.length > MOST_SHOWN) lines.push('', `${queue.length - MOST_SHOWN} more wait behind them.`);
    setCurrentDetails(lines.join('\n') || 'No node is waiting.');
    await wakeups.next(queue.length > 0 ? WAITING_MS : IDLE_MS);
  }
  return continueAsNew<typeof clusterMutex>({ queue });
}
