// Which hosts need a person, since when, and what that person should type.

import type { HostRecord } from '../api/host.js';
import { isOnProbation } from '../api/operation.js';
import { lookUpReason, type Reason } from '../contract/reasons/index.js';

/** Every run passes through some waits, but one that lasts this long may well last for ever. */
const LONG_WAIT_MS = 5 * 60_000;

export function nextCommand(reason: Reason, host = 'HOST'): string | undefined {
  return lookUpReason(reason).nextCommand?.replace('HOST', host);
}

/** A host that keeps failing stays so through each new try. */
export function isStuck(host: HostRecord, now: number): boolean {
  const { phase = 'Pending', reason, lastFailure } = host.status;
  const { needsAttention } = lookUpReason(reason);
  if (['Failed', 'Blocked', 'NotReady'].includes(phase) || needsAttention === 'always') return true;
  if (lastFailure && !isOnProbation(host)) return true;
  return needsAttention === 'ifItLasts' && now - stuckSince(host) > LONG_WAIT_MS;
}

/** In epoch milliseconds. */
export function stuckSince({ status: { since, lastFailure } }: HostRecord): number {
  return Date.parse(lastFailure?.since ?? since ?? '') || 0;
}
