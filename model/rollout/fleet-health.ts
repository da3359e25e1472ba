// Upgrades and restarts wait while more than `rollout.maxUnhealthy` nodes are down for other reasons.

import { resolveShare } from '../api/fleet.js';
import { displayName, type HostRecord } from '../api/host.js';
import type { ReasonAndMessage } from '../contract/progress.js';
import { isReady } from '../kubernetes/objects.js';
import { findHostNode, type FleetSnapshot, type DesiredConfig } from '../reconcile/fleet-config.js';
import { weakMemoize } from '../util/memoize.js';
import { listSome } from '../util/text.js';
import { rolloutMembers } from './rollout.js';

const downWithoutSlot = weakMemoize((snapshot: FleetSnapshot) =>
  rolloutMembers(snapshot).filter(
    (host) => !isReady(findHostNode(host, snapshot.nodes)) && !snapshot.slotHolders.includes(host.name),
  ),
);

/** Names the nodes that are down, if they are too many. The waiting host is not counted, since the change may repair it. */
export function healthWaitReason(
  { fleet }: DesiredConfig,
  snapshot: FleetSnapshot,
  waiting?: HostRecord,
): ReasonAndMessage | undefined {
  const down = downWithoutSlot(snapshot).filter(({ name }) => name !== waiting?.name);
  const { maxUnhealthy } = fleet.spec.rollout;
  if (down.length <= resolveShare(maxUnhealthy, rolloutMembers(snapshot).length)) return undefined;
  const message = `More nodes are down than rollout.maxUnhealthy (${maxUnhealthy}) allows: ${listSome(down.map(displayName))}`;
  return { reason: 'FleetUnhealthy', message };
}
