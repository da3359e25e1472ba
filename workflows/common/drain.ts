// The drain loop, for hosts and for pools. An activity evicts what it can and reports; this loop repeats it.

import type { DrainProgress, EvictionReport } from '../../activities/drain/drain.js';
import type { ReasonAndMessage } from '../../model/contract/progress.js';
import { failure } from './failures.js';

/** How often a node is drained again for one step when pods keep landing on it. */
export const MAX_DRAINS = 5;

/** What the message of a failed drain says. */
export interface DrainSubject {
  /** Such as "Draining win-1". */
  title: string;
  /** What the operator can do next. */
  remedy: string;
}

export function drainGaveUp({ title, remedy }: DrainSubject, after: string, why: string) {
  return failure({ reason: 'DrainBlocked', message: `${title} gave up after ${after}. ${why}. ${remedy}` });
}

interface Drain<Report> {
  subject: DrainSubject;
  /** What the run shows until the first report. */
  firstMessage: string;
  /** The drain's timeout counts from this time. */
  startedAt: number;
  evict: (shown: ReasonAndMessage, progress: DrainProgress) => Promise<Report | { state: 'slotLost' }>;
  /** Called with each report that still has pods or volumes to wait for. */
  onWaiting?: (report: Report) => Promise<void>;
}

/** Evicts pods until the node is empty or may no longer be out of service. It fails at the drain's timeout. */
export async function evictUntilDrained<Report extends EvictionReport>(drain: Drain<Report>) {
  let shown: ReasonAndMessage = { reason: 'Draining', message: drain.firstMessage };
  let carried: Omit<DrainProgress, 'elapsedMs'> = {};
  for (;;) {
    const report = await drain.evict(shown, { ...carried, elapsedMs: Date.now() - drain.startedAt });
    if (report.state === 'slotLost') return 'slotLost';
    if (report.state === 'drained') return 'drained';
    if (report.overdue) throw drainGaveUp(drain.subject, report.timeout, report.message);
    await drain.onWaiting?.(report);
    carried = { uids: report.uids, emptySince: report.emptySince };
    shown = { reason: report.state === 'blocked' ? 'DrainBlocked' : 'Draining', message: report.message };
  }
}
