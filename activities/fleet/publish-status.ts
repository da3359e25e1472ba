import type { Cluster } from '../../clients/cluster/cluster.js';
import { isSameJson } from '../../clients/cluster/update.js';
import { storedReadiness } from '../../model/api/conditions.js';
import type { FleetStatus, Problem } from '../../model/api/fleet.js';
import type { FleetSnapshot } from '../../model/reconcile/fleet-config.js';
import { computeStatus, describeFleet, withStatus } from '../../model/status/status.js';

const saysReady = (status: FleetStatus = {}) => storedReadiness(status)?.status === 'True';

export async function publishFleetStatus(cluster: Cluster, snapshot: FleetSnapshot, errors: Problem[]) {
  const describe = (stored: FleetStatus, generation?: number) => {
    const fleet = snapshot.fleet && { ...snapshot.fleet, generation };
    const observed = withStatus({ ...snapshot, fleet }, { ...stored, observedGeneration: generation });
    return describeFleet(stored, computeStatus(observed, errors), generation, snapshot.now);
  };
  const next = describe(snapshot.fleet?.status ?? {}, snapshot.fleet?.generation);
  if (snapshot.fleet && isSameJson(next, snapshot.fleet.status)) return next;
  // A run that began after the snapshot was read triggers another reconcile, and so does a new spec.
  const hasNewRun = saysReady(next) && (await cluster.hosts.list()).some(({ status }) => status.workflow);
  return cluster.settings.updateFleetStatus((stored, spec, generation) =>
    hasNewRun || !isSameJson(spec, snapshot.fleet?.spec) ? stored : describe(stored, generation),
  );
}

/** Updates a Ready fleet's status when a run locks its host, since it may cordon the node before the next reconcile. */
export async function withdrawReadiness(cluster: Cluster): Promise<void> {
  const fleet = await cluster.settings.fleet();
  if (!saysReady(fleet.status)) return;
  const snapshot = await cluster.snapshot('cached');
  await cluster.settings.updateFleetStatus((stored) =>
    saysReady(stored)
      ? describeFleet(stored, computeStatus(withStatus(snapshot, stored)), stored.observedGeneration, snapshot.now)
      : stored,
  );
}
