// Whether a run that wants a slot could drain its node. The run and the mutex both ask.

import type { Cluster } from '../../clients/cluster/cluster.js';
import { hostSettings } from '../../model/api/host-settings.js';
import type { HostRecord } from '../../model/api/host.js';
import type { Notice, Run, SlotNeed } from '../../model/contract/progress.js';
import { drainTerms } from '../../model/drain/terms.js';
import { machineOf, mayDrainFirst } from '../../model/openshift/machines.js';
import { nodeOf, type FleetView } from '../../model/reconcile/fleet-config.js';
import { drainObstacle } from './read.js';

function isDrainLeftToOwner(host: HostRecord, view: FleetView): boolean {
  const machine = machineOf(host, view);
  return machine !== undefined && !mayDrainFirst(machine);
}

/** A node in mid-change, or on its way back, keeps its slot whatever is on it, and so does not wait here. */
export async function obstacleToDrain(
  { kube }: Cluster,
  request: Run & SlotNeed,
  host: HostRecord,
  view: FleetView,
): Promise<(Notice & { timeout: string }) | undefined> {
  const { nodes, goal, now } = view;
  const node = nodeOf(host, nodes);
  const { operation } = host.status;
  if (!node || !goal || request.purpose === 'liveUpgrade' || (operation && operation.type !== 'Probation'))
    return undefined;
  if (request.action === 'replace' && isDrainLeftToOwner(host, view)) return undefined;
  const policy = drainTerms(request, { host, node, now }, hostSettings(goal.fleet.spec, host));
  const obstacle = await drainObstacle(kube, node, policy);
  return obstacle && { ...obstacle, timeout: policy.timeout };
}
