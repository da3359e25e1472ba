// Going back to a state that a host has had waits for no approval, no window and no other node's health.

import type { HostRecord } from '../api/host.js';
import { operationOf } from '../api/operation.js';
import { targetOfFleet } from '../desired-state/desired.js';
import { isReady, type Node } from '../kubernetes/objects.js';
import { isUpToDate, targetOfHost, type Goal } from '../reconcile/fleet-config.js';

/** The fleet wants what its last finished rollout brought. */
export const wantsLastGood = (goal: Goal) => goal.fleet.status.lastGood?.target === targetOfFleet(goal);

/**
 * True if the fleet names the state that this host came from, and either the rollout that took it away never finished
 * or its node is down. For a serving node after a finished rollout, that is a change like any other.
 */
export function isWayBack(host: HostRecord, node: Node | undefined, goal: Goal): boolean {
  const wanted = targetOfHost(goal, host);
  if (isUpToDate(host, goal) || host.status.previousTarget !== wanted) return false;
  // The switch may have brought a node up that was down when it began.
  const hasBegun = operationOf(host, 'Switching')?.target === wanted && !goal.fleet.status.halt;
  return wantsLastGood(goal) || !isReady(node) || hasBegun;
}
