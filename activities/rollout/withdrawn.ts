// Ends a verification that the fleet no longer asks for, so that the node does not wait out `node.readyTimeout`.

import type { Cluster } from '../../clients/cluster/cluster.js';
import type { HostRecord } from '../../model/api/host.js';
import { YIELDED } from '../../model/contract/progress.js';
import { isReady } from '../../model/kubernetes/objects.js';
import { targetOfHost } from '../../model/reconcile/fleet-config.js';
import { canRollBack } from '../../model/rollout/preflight.js';
import { CasementError } from '../../model/util/errors.js';

/** A repair of the state that has broken the node must not keep it from going back. */
export async function assertNoWayBack(cluster: Cluster, host: HostRecord, fingerprint?: string): Promise<void> {
  if (!fingerprint || !host.status.previousTarget || fingerprint !== host.status.target) return;
  const [{ goal }, node] = await Promise.all([cluster.settings.situation(), cluster.nodes.of(host)]);
  if (goal && !isReady(node) && canRollBack(host, node, goal))
    throw new CasementError(YIELDED, 'Starting over, to go back');
}

/** For a node that is slow to pass on a new target. The edit since may be what mends it. */
export async function assertStillWanted(cluster: Cluster, host: HostRecord, advancingTo?: string): Promise<void> {
  if (!advancingTo) return;
  const { goal } = await cluster.settings.situation();
  if (goal && targetOfHost(goal, host) !== advancingTo)
    throw new CasementError(YIELDED, 'Starting over, since the fleet has changed');
}
