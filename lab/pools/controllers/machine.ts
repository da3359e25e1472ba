import { isDeepStrictEqual } from 'node:util';
import { Nodes, Pods } from '../../../clients/kube/resources.js';
import type { Node, Taint } from '../../../model/kubernetes/objects.js';
import type { Controller } from '../../controllers/loop.js';
import { CLUSTER_LABEL, CORE_GROUP, NODE_NAMESPACE, NODE_OWNER, UNINITIALIZED_TAINT } from '../kinds.js';
import type { Machine, PoolObject, ProviderObject } from '../objects.js';
import { revisionNumber } from './deployment-sets.js';
import { continueDeletion, MACHINE_FINALIZER } from './machine-deletion.js';
import { availableIn, machineStatus, type MachineFacts } from './machine-status.js';
import { controlledBy, isDeleting, isOwnedBy, type World } from './world.js';

const OUTDATED_TAINT: Taint = { key: `node.${CORE_GROUP}/outdated-revision`, effect: 'PreferNoSchedule' };
const NODE_LABEL = /^(node-role\.kubernetes\.io|(.+\.)?(node-restriction\.kubernetes\.io|node\.cluster\.x-k8s\.io))\//;
/** The real controller retries a refused eviction only every 20 seconds. */
const EVICTION_RETRY_MS = 500;

export function machineController(world: World): Controller<Machine> {
  const { machines, clusters, sets, deployments, bootstrapConfigs, hcsMachines, plainMachines } = world.kinds;
  const related = [clusters, sets, deployments, bootstrapConfigs, hcsMachines, plainMachines];
  return {
    name: 'machine',
    of: world.everywhere(machines),
    alsoOn: [
      world.nodes,
      [world.lab.kube.of(Pods), { fieldSelector: 'status.phase=Succeeded' }],
      ...related.map((kind) => world.everywhere<PoolObject>(kind)),
    ],
    async reconcile(found, lookAgainIn) {
      const [cluster, facts] = await Promise.all([world.activeCluster(found), gather(world, found)]);
      if (!cluster) return;
      if (isDeleting(found)) {
        const deletion = await continueDeletion(world, cluster, found, facts);
        if (!deletion) return world.release(found, MACHINE_FINALIZER);
        if (deletion.times) lookAgainIn(EVICTION_RETRY_MS);
        await world.setStatus(found, machineStatus(world.version, found, { ...facts, deletion }));
        return;
      }
      const machine = await link(world, await world.hold(found, MACHINE_FINALIZER), facts);
      if (facts.node) await markNode(world, machine, facts.node, facts);
      const reported = await world.setStatus(machine, machineStatus(world.version, machine, facts));
      const waitMs = availableIn(world.version, reported);
      if (waitMs > 0) lookAgainIn(waitMs);
    },
  };
}

async function gather(world: World, machine: Machine): Promise<MachineFacts> {
  const { providerID, bootstrap, infrastructureRef } = machine.spec;
  const [config, infrastructure, set, nodes] = await Promise.all([
    world.resolve<ProviderObject>(machine, bootstrap.configRef),
    world.resolve<ProviderObject>(machine, infrastructureRef),
    world.findOwner(machine, world.kinds.sets),
    providerID ? (isDeleting(machine) ? world.lab.kube.of(Nodes) : world.nodes).list() : [],
  ]);
  const deployment = set && (await world.findOwner(set, world.kinds.deployments));
  return { config, infrastructure, set, deployment, node: nodes.find(({ spec }) => spec?.providerID === providerID) };
}

/** Makes the Machine the owner of the providers' objects, and copies their results to it. */
async function link(world: World, machine: Machine, { config, infrastructure }: MachineFacts): Promise<Machine> {
  for (const object of [config ?? [], infrastructure ?? []].flat()) {
    if (!isOwnedBy(machine)(object))
      await world.update(object, { metadata: { ownerReferences: controlledBy(machine) } });
  }
  const { bootstrap } = machine.spec;
  const dataSecretName = bootstrap.dataSecretName ?? config?.status?.dataSecretName;
  const providerID = infrastructure?.status?.ready ? infrastructure.spec?.providerID : machine.spec.providerID;
  return world.update(machine, { spec: { ...machine.spec, providerID, bootstrap: { ...bootstrap, dataSecretName } } });
}

async function markNode(world: World, machine: Machine, node: Node, { set, deployment }: MachineFacts): Promise<void> {
  const { name, namespace = '', labels: own = {} } = machine.metadata;
  const annotations = {
    ...node.metadata.annotations,
    [CLUSTER_LABEL]: machine.spec.clusterName,
    [NODE_NAMESPACE]: namespace,
    [`${CORE_GROUP}/machine`]: name,
    ...(set && { [`${CORE_GROUP}/owner-kind`]: 'MachineSet', [NODE_OWNER]: set.metadata.name }),
  };
  const passedOn = Object.entries(own).filter(([key]) => NODE_LABEL.test(key));
  const labels = { ...node.metadata.labels, ...Object.fromEntries(passedOn) };
  const outdated = set !== undefined && deployment !== undefined && revisionNumber(set) < revisionNumber(deployment);
  const present = node.spec?.taints ?? [];
  const kept = present.filter(({ key }) => key !== UNINITIALIZED_TAINT.key && (outdated || key !== OUTDATED_TAINT.key));
  const taints = outdated && !kept.some(({ key }) => key === OUTDATED_TAINT.key) ? [...kept, OUTDATED_TAINT] : kept;
  const { metadata } = node;
  if (isDeepStrictEqual([annotations, labels, taints], [metadata.annotations, metadata.labels, present])) return;
  const patch = { metadata: { resourceVersion: metadata.resourceVersion, annotations, labels }, spec: { taints } };
  await world.lab.kube.of(Nodes).patch(metadata.name, patch);
}
