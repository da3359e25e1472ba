// Upgrades and restarts wait while more than `rollout.maxUnhealthy` nodes are down for other reasons.

import { shareOf } from '../api/fleet.js';
import { displayName, type HostRecord } from '../api/host.js';
import type { Notice } from '../contract/progress.js';
import { isReady } from '../kubernetes/objects.js';
import { nodeOf, type FleetView, type Goal } from '../reconcile/fleet-config.js';
import { weakMemoize } from '../util/memoize.js';
import { listSome } from '../util/text.js';
import { rolloutMembers } from './rollout.js';

const downWithoutSlot = weakMemoize((snapshot: FleetView) =>
  rolloutMembers(snapshot).filter(
    (host) => !isReady(nodeOf(host, snapshot.nodes)) && !snapshot.slotHolders.includes(host.name),
  ),
);

/** Names the nodes that are down, if they are too many. The waiting host is not counted, since the change may repair it. */
export function healthWaitReason({ fleet }: Goal, snapshot: FleetView, waiting?: HostRecord): Notice | undefined {
  const down = downWithoutSlot(snapshot).filter(({ name }) => name !== waiting?.name);
  const { maxUnhealthy } = fleet.spec.rollout;
  if (down.length <= shareOf(maxUnhealthy, rolloutMembers(snapshot).length)) return undefined;
  const message = `More nodes are down than rollout.maxUnhealthy (${maxUnhealthy}) allows: ${listSome(down.map(displayName))}`;
  return { reason: 'FleetUnhealthy', message };
}
