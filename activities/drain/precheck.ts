// Checks whether a run that wants a slot could drain its node. Both the run and the mutex use it.

import type { Cluster } from '../../clients/cluster/cluster.js';
import { hostSettings } from '../../model/api/host-settings.js';
import type { HostRecord } from '../../model/api/host.js';
import type { Notice, Run, SlotNeed } from '../../model/contract/progress.js';
import { drainTerms } from '../../model/drain/terms.js';
import { machineOf, mayDrainFirst } from '../../model/openshift/machines.js';
import { nodeOf, type FleetView } from '../../model/reconcile/fleet-config.js';
import { drainObstacle } from './read.js';

function isDrainLeftToOwner(host: HostRecord, snapshot: FleetView): boolean {
  const machine = machineOf(host, snapshot);
  return machine !== undefined && !mayDrainFirst(machine);
}

/** Returns what would block the drain. A node in a change or a rollback keeps its slot anyway, and is not checked. */
export async function obstacleToDrain(
  { kube }: Cluster,
  request: Run & SlotNeed,
  host: HostRecord,
  snapshot: FleetView,
): Promise<(Notice & { timeout: string }) | undefined> {
  const { nodes, goal: desired, now } = snapshot;
  const node = nodeOf(host, nodes);
  const { operation } = host.status;
  if (!node || !desired || request.purpose === 'liveUpgrade' || (operation && operation.type !== 'Probation'))
    return undefined;
  if (request.action === 'replace' && isDrainLeftToOwner(host, snapshot)) return undefined;
  const policy = drainTerms(request, { host, node, now }, hostSettings(desired.fleet.spec, host));
  const blocker = await drainObstacle(kube, node, policy);
  return blocker && { ...blocker, timeout: policy.timeout };
}
