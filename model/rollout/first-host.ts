// Every change is tried on one host first. The other hosts wait until that host has proved it.

import { byName, displayName, type HostRecord } from '../api/host.js';
import type { ReasonAndMessage } from '../contract/progress.js';
import { isReady } from '../kubernetes/objects.js';
import { findHostNode, type FleetSnapshot } from '../reconcile/fleet-config.js';
import { hasError } from '../status/host-errors.js';
import { weakMemoize } from '../util/memoize.js';
import { matchesCanarySelector } from './canaries.js';
import { rolloutMembers } from './rollout.js';

/** The trial of one change. `upgrade-trial.ts` has that of a revision, and `live-settings.ts` that of live settings. */
export interface Trial {
  isProven: boolean;
  /** Whether the host has begun the change. It stays the first host even if it then fails, or is held or unlisted. */
  hasBegun: (host: HostRecord) => boolean;
  /** Returns the host that goes first while none has begun. With none, the host that asks may go. */
  chooseFirst: (asking: HostRecord) => HostRecord | undefined;
}

/** Names the first host, if this host must wait for it. A host that has begun never waits, so it can finish or undo. */
export function firstHostWaitReason(
  host: HostRecord,
  trial: Trial,
  { hosts }: FleetSnapshot,
): ReasonAndMessage | undefined {
  if (trial.isProven || trial.hasBegun(host)) return undefined;
  const first = hosts.find(trial.hasBegun) ?? trial.chooseFirst(host);
  if (!first || first.name === host.name) return undefined;
  return { reason: 'FirstHostFirst', message: `Waiting for ${displayName(first)} to try the change first` };
}

/** Returns the rollout's hosts in the order in which they may go first: possible canaries, and then by name. */
export const firstHostCandidates = weakMemoize((snapshot: FleetSnapshot) => {
  const canary = snapshot.fleet?.spec.rollout.canary;
  const rank = (host: HostRecord) => (canary && matchesCanarySelector(canary, host, snapshot) ? 0 : 1);
  return rolloutMembers(snapshot)
    .filter((host) => !host.spec.held)
    .sort((a, b) => rank(a) - rank(b) || byName(a, b));
});

/**
 * Chooses the first host of a change that needs no slot. A node that is down cannot prove a change. A host that has
 * failed or holds a slot is chosen only if there is no other, and a node that is down does not wait for such a host.
 */
export function chooseFirstHost(
  asking: HostRecord,
  snapshot: FleetSnapshot,
  needsChange: (host: HostRecord) => boolean,
) {
  const isUp = (host: HostRecord) => isReady(findHostNode(host, snapshot.nodes));
  const canTry = (host: HostRecord) => isUp(host) && needsChange(host) && !hasError(host, snapshot);
  const isHealthy = (host: HostRecord) => !host.status.lastFailure && !snapshot.slotHolders.includes(host.name);
  const candidates = firstHostCandidates(snapshot);
  return (
    candidates.find((host) => isHealthy(host) && canTry(host)) ?? (isUp(asking) ? candidates.find(canTry) : undefined)
  );
}
