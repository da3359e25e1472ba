import type { ReasonAndMessage } from '../../model/contract/progress.js';
import type { SlotWait } from '../../model/contract/slots.js';
import { drainGaveUp, type DrainSubject } from './drain.js';

export interface WaitTimes {
  /** How long the run has waited in all. */
  totalMs: number;
  /** How long it has waited for the present reason. */
  reasonMs: number;
  /** How long until it gives up on a node that cannot be drained. */
  leftMs: number;
}

interface SlotWaiter<Wait> {
  subject: DrainSubject;
  /** What the run shows before the first answer. */
  first: ReasonAndMessage;
  /** Asks once, while the run shows this reason. Any answer but a wait ends the loop. */
  request: (shown: ReasonAndMessage, reasonMs: number) => Promise<Wait | { state: 'granted' | 'replan' }>;
  /** Waits before the next request. It is unset if the request's activity does the waiting. */
  sleep?: (wait: Wait, times: WaitTimes) => Promise<void>;
}

/** Asks for a slot, for a host or a pool. It fails if the node cannot be drained for as long as the drain's timeout. */
export async function waitForSlot<Wait extends SlotWait>(waiter: SlotWaiter<Wait>): Promise<'granted' | 'replan'> {
  const started = Date.now();
  let reasonSince = started;
  let shown = waiter.first;
  for (;;) {
    const answer = await waiter.request(shown, Date.now() - reasonSince);
    if (answer.state !== 'waiting') return answer.state;

    const { waitReason, drainTimeout } = answer;
    // Time spent on another reason, such as a pause, does not count against the drain's timeout.
    if (waitReason.reason !== shown.reason) reasonSince = Date.now();
    shown = waitReason;
    const reasonMs = Date.now() - reasonSince;
    const leftMs = (drainTimeout?.ms ?? Infinity) - reasonMs;
    if (drainTimeout && leftMs <= 0) throw drainGaveUp(waiter.subject, drainTimeout.text, waitReason.message);
    await waiter.sleep?.(answer, { totalMs: Date.now() - started, reasonMs, leftMs });
  }
}
