// Ends an upgrade or a verification that the fleet no longer asks for. The next run starts from what it asks for now.

import type { Cluster } from '../../clients/cluster/cluster.js';
import type { HostRecord } from '../../model/api/host.js';
import { YIELDED } from '../../model/contract/progress.js';
import { isReady } from '../../model/kubernetes/objects.js';
import { targetOfHost } from '../../model/reconcile/host-state.js';
import { canRollBack } from '../../model/rollout/preflight.js';
import { isUpgradeWithdrawn } from '../../model/rollout/slot-eligibility.js';
import { CasementError } from '../../model/util/errors.js';
import type { LockedHost } from '../locking/host-lock.js';

/** Ends a repair when the node is down and the fleet asks for a rollback, since the repair would delay that. */
export async function assertNoRollbackDue(cluster: Cluster, host: HostRecord, fingerprint?: string): Promise<void> {
  if (!fingerprint || !host.status.previousTarget || fingerprint !== host.status.target) return;
  const [{ desired }, node] = await Promise.all([cluster.settings.fleetConfig(), cluster.nodes.of(host)]);
  if (desired && !isReady(node) && canRollBack(host, node, desired))
    throw new CasementError(YIELDED, 'Starting again, since the fleet asks for a rollback');
}

/** Ends the wait for a node when the fleet asks for another target, which may be the one that repairs it. */
export async function assertTargetWanted(cluster: Cluster, host: HostRecord, advancingTo?: string): Promise<void> {
  if (!advancingTo) return;
  const { desired } = await cluster.settings.fleetConfig();
  if (desired && targetOfHost(desired, host) !== advancingTo)
    throw new CasementError(YIELDED, 'Starting again, since the fleet has changed');
}

/** Ends an upgrade that is halted or withdrawn. Until its services stop, the node can return to service unchanged. */
export async function assertStillAdvancing({ cluster, step, host }: LockedHost, target: string) {
  if (target !== host.status.target && isUpgradeWithdrawn(step, host, target, await cluster.snapshot('cached')))
    throw new CasementError(YIELDED, 'The rollout has stopped, so the node returns to service unchanged');
}
