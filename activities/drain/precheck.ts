// Checks whether a run that wants a slot could drain its node. Both the run and the mutex use it.

import type { Cluster } from '../../clients/cluster/cluster.js';
import { hostSettings } from '../../model/api/host-settings.js';
import type { HostRecord } from '../../model/api/host.js';
import type { ReasonAndMessage, Run, SlotNeed } from '../../model/contract/progress.js';
import { buildDrainOptions } from '../../model/drain/options.js';
import { findHostMachine, mayDrainFirst } from '../../model/openshift/machines.js';
import { findHostNode, type FleetSnapshot } from '../../model/reconcile/fleet-config.js';
import { findDrainBlocker } from './read.js';

function isDrainLeftToOwner(host: HostRecord, snapshot: FleetSnapshot): boolean {
  const machine = findHostMachine(host, snapshot);
  return machine !== undefined && !mayDrainFirst(machine);
}

/** Returns what would block the drain. A node in a change or a rollback keeps its slot anyway, and is not checked. */
export async function precheckDrain(
  { kube }: Cluster,
  request: Run & SlotNeed,
  host: HostRecord,
  snapshot: FleetSnapshot,
): Promise<(ReasonAndMessage & { timeout: string }) | undefined> {
  const { nodes, desired, now } = snapshot;
  const node = findHostNode(host, nodes);
  const { operation } = host.status;
  if (!node || !desired || request.purpose === 'liveUpgrade' || (operation && operation.type !== 'Probation'))
    return undefined;
  if (request.action === 'replace' && isDrainLeftToOwner(host, snapshot)) return undefined;
  const policy = buildDrainOptions(request, { host, node, now }, hostSettings(desired.fleet.spec, host));
  const blocker = await findDrainBlocker(kube, node, policy);
  return blocker && { ...blocker, timeout: policy.timeout };
}
