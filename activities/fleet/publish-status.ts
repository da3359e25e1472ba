// Writes what `statusOf` says into the WindowsFleet.

import type { Cluster } from '../../clients/cluster/cluster.js';
import { isSameJson } from '../../clients/cluster/update.js';
import { storedReadiness } from '../../model/api/conditions.js';
import type { FleetStatus, Problem } from '../../model/api/fleet.js';
import type { FleetView } from '../../model/reconcile/fleet-config.js';
import { withStatus } from '../../model/status/fleet-status.js';
import { describeFleet, statusOf } from '../../model/status/status.js';

const saysReady = (status: FleetStatus = {}) => storedReadiness(status)?.status === 'True';

/** For the reconciler. Gives the status as it is stored afterwards. */
export async function publishFleetStatus(cluster: Cluster, view: FleetView, errors: Problem[]) {
  const describe = (stored: FleetStatus, generation?: number) => {
    const fleet = view.fleet && { ...view.fleet, generation };
    const observed = withStatus({ ...view, fleet }, { ...stored, observedGeneration: generation });
    return describeFleet(stored, statusOf(observed, errors), generation, view.now);
  };
  const next = describe(view.fleet?.status ?? {}, view.fleet?.generation);
  if (view.fleet && isSameJson(next, view.fleet.status)) return next;
  // A run that has begun since the view was read brings another look, as does a new spec.
  const hasNewRun = saysReady(next) && (await cluster.hosts.list()).some(({ status }) => status.workflow);
  return cluster.settings.updateFleetStatus((stored, spec, generation) =>
    hasNewRun || !isSameJson(spec, view.fleet?.spec) ? stored : describe(stored, generation),
  );
}

/** For a run that has locked its host. It may cordon the node before the reconciler looks again. */
export async function withdrawReadiness(cluster: Cluster): Promise<void> {
  const fleet = await cluster.settings.fleet();
  if (!saysReady(fleet.status)) return;
  const view = await cluster.view('cached');
  await cluster.settings.updateFleetStatus((stored) =>
    saysReady(stored)
      ? describeFleet(stored, statusOf(withStatus(view, stored)), stored.observedGeneration, view.now)
      : stored,
  );
}
