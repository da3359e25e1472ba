// Which hosts need an operator, since when, and which command to suggest.

import type { HostRecord } from '../api/host.js';
import { isOnProbation } from '../api/operation.js';
import { lookUpReason, type Reason } from '../contract/reasons/index.js';

/** Every run has short waits. One that lasts this long may never end. */
const LONG_WAIT_MS = 5 * 60_000;

export function nextCommand(reason: Reason, host = 'HOST'): string | undefined {
  return lookUpReason(reason).nextCommand?.replace('HOST', host);
}

/** Whether the host needs an operator. A host that keeps failing also counts while it is being retried. */
export function isStuck(host: HostRecord, now: number): boolean {
  const { phase = 'Pending', reason, lastFailure } = host.status;
  const { needsAttention } = lookUpReason(reason);
  if (['Failed', 'Blocked', 'NotReady'].includes(phase) || needsAttention === 'always') return true;
  if (lastFailure && !isOnProbation(host)) return true;
  return needsAttention === 'ifItLasts' && now - stuckSince(host) > LONG_WAIT_MS;
}

/** Returns when the host's problem began, in epoch milliseconds, or 0 if that is unknown. */
export function stuckSince({ status: { since, lastFailure } }: HostRecord): number {
  return Date.parse(lastFailure?.since ?? since ?? '') || 0;
}
