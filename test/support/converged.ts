import assert from 'node:assert/strict';
import { Leases, Nodes } from '../../clients/kube/resources.js';
import { NAMESPACE } from '../../lab/names.js';
import { slotHolders } from './engine.js';
import { isServing, type Lab, type LabHost } from './lab.js';

const SLOT_LABEL = 'windowsmachineconfig.openshift.io/upgrading';

/** Throws unless just these hosts are nodes, all serving on this kubelet, with no slot or lock held. */
export async function assertConverged(lab: Lab, hosts: readonly LabHost[], kubeletVersion: string): Promise<true> {
  const nodes = (await lab.kube.of(Nodes).list({ labelSelector: 'kubernetes.io/os=windows' })).map((node) => {
    const { name, labels = {} } = node.metadata;
    const state = isServing(node) ? 'serves' : 'is out';
    return `${name} ${state} on ${node.status?.nodeInfo?.kubeletVersion}${SLOT_LABEL in labels ? ' with a slot' : ''}`;
  });
  const leases = (await lab.kube.of(Leases, NAMESPACE).list()).map(({ metadata }) => metadata.name);
  const found = {
    nodes: nodes.sort(),
    slots: await slotHolders(lab),
    locks: leases.filter((name) => name.startsWith('casement-claim-')),
  };
  const wanted = hosts.map(({ nodeName }) => `${nodeName} serves on ${kubeletVersion}`).sort();
  assert.deepEqual(found, { nodes: wanted, slots: [], locks: [] }, JSON.stringify(found));
  return true;
}
