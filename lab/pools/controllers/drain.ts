// The drain of a Machine that is being deleted, and the wait for its volumes.

import type { Kube } from '../../../clients/kube/client.js';
import { tolerating } from '../../../clients/kube/errors.js';
import { DaemonSets, Namespaces, Nodes, Pods, resource } from '../../../clients/kube/resources.js';
import {
  readyCondition,
  type KubeObject,
  type LabelSelector,
  type Node,
  type Pod,
} from '../../../model/kubernetes/objects.js';
import { CORE_GROUP } from '../kinds.js';
import type { Cluster, DrainRule, Machine } from '../objects.js';
import type { World } from './world.js';

interface Attachment extends KubeObject {
  spec: { nodeName: string; source: { persistentVolumeName?: string } };
  status?: { attached?: boolean };
}

interface Volume extends KubeObject {
  spec: { claimRef?: { namespace: string; name: string }; csi?: { driver: string; volumeHandle: string } };
}

type Mounting = Pod & { spec?: { volumes?: { persistentVolumeClaim?: { claimName: string } }[] } };
type Attached = Node & { status?: { volumesAttached?: { name: string }[] } };
type Treatment = DrainRule['spec']['drain'];

const Attachments = resource<Attachment>('storage.k8s.io/v1', 'VolumeAttachment', 'volumeattachments');
const Volumes = resource<Volume>('v1', 'PersistentVolume', 'persistentvolumes');

export interface Leaving {
  cluster: Cluster;
  machine: Machine;
  node: Node;
}

const isUnreachable = (node: Node) => readyCondition(node)?.status === 'Unknown';

function matches(selector: LabelSelector | undefined, object: KubeObject | undefined): boolean {
  const labels = object?.metadata.labels ?? {};
  const asked = Object.entries(selector?.matchLabels ?? {}).every(([key, value]) => labels[key] === value);
  const expressed = (selector?.matchExpressions ?? []).every(({ key, operator, values = [] }) => {
    const isIn = values.some((value) => value === labels[key]);
    return { In: isIn, NotIn: !isIn, Exists: key in labels, DoesNotExist: !(key in labels) }[operator];
  });
  return asked && expressed;
}

async function isExempt(kube: Kube, node: Node, { metadata, status }: Pod): Promise<boolean> {
  if (isUnreachable(node) && Date.now() - Date.parse(metadata.deletionTimestamp ?? '') > 1000) return true;
  if (metadata.annotations?.['kubernetes.io/config.mirror'] !== undefined) return true;
  const owner = metadata.ownerReferences?.find(({ controller }) => controller);
  if (owner?.kind !== 'DaemonSet' || ['Succeeded', 'Failed'].includes(status?.phase ?? '')) return false;
  return (await kube.of(DaemonSets, metadata.namespace).get(owner.name)) !== undefined;
}

/** Decides how to drain each pod. The pod's label wins, and then the first matching rule in order of name. */
async function treatments(world: World, { cluster, machine, node }: Leaving) {
  const { kube } = world.lab;
  const [pods, namespaces, all] = await Promise.all([
    kube.of<Mounting>(Pods).list({ fieldSelector: `spec.nodeName=${node.metadata.name}` }),
    kube.of(Namespaces).list(),
    world.beside(machine, world.kinds.drainRules).list(),
  ]);
  const rules = all.filter(({ spec: { machines = [{}] } }) =>
    machines.some((one) => matches(one.selector, machine) && matches(one.clusterSelector, cluster)),
  );
  async function podTreatment(pod: Pod): Promise<Treatment> {
    const label = pod.metadata.labels?.[`${CORE_GROUP}/drain`]?.toLowerCase();
    if (label === 'skip' || (await isExempt(kube, node, pod))) return { behavior: 'Skip' };
    if (label?.replace('-', '') === 'waitcompleted') return { behavior: 'WaitCompleted' };
    const home = namespaces.find(({ metadata }) => metadata.name === pod.metadata.namespace);
    const rule = rules.find(({ spec: { pods: selectors = [{}] } }) =>
      selectors.some((one) => matches(one.selector, pod) && matches(one.namespaceSelector, home)),
    );
    return rule?.spec.drain ?? { behavior: 'Drain' };
  }
  return Promise.all(pods.map(async (pod) => ({ pod, order: 0, ...(await podTreatment(pod)) })));
}

/**
 * Cordons the node, evicts the pods of the lowest order, and returns all pods that the drain waits for. It waits for a
 * completed pod until that is gone.
 */
export async function drainRound(world: World, leaving: Leaving): Promise<Pod[]> {
  const [{ kube }, { node }] = [world.lab, leaving];
  if (!node.spec?.unschedulable) await kube.of(Nodes).patch(node.metadata.name, { spec: { unschedulable: true } });
  const awaited = (await treatments(world, leaving)).filter(({ behavior }) => behavior !== 'Skip');
  const lowest = Math.min(...awaited.map(({ order }) => order));
  const deleteOptions = isUnreachable(node) ? { gracePeriodSeconds: 1 } : undefined;
  for (const { pod, behavior, order } of awaited) {
    const { name, namespace, deletionTimestamp } = pod.metadata;
    if (behavior !== 'Drain' || order !== lowest || deletionTimestamp) continue;
    const eviction = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name, namespace }, deleteOptions };
    await tolerating([404, 429], kube.of(Pods, namespace).post(name, 'eviction', eviction));
  }
  return awaited.map(({ pod }) => pod);
}

/** Lists the volumes that must still detach. Those of skipped pods, and those of an unreachable node, do not count. */
export async function attachedVolumes(world: World, leaving: Leaving): Promise<string[]> {
  const { kube } = world.lab;
  const node: Attached = leaving.node;
  if (isUnreachable(node)) return [];
  const names = (await kube.of(Attachments).list())
    .filter(({ spec, status }) => spec.nodeName === node.metadata.name && status?.attached)
    .flatMap(({ spec }) => spec.source.persistentVolumeName ?? [])
    .concat((node.status?.volumesAttached ?? []).map(({ name }) => name));
  if (names.length === 0) return [];
  const staying = (await treatments(world, leaving))
    .filter(({ behavior }) => behavior === 'Skip')
    .flatMap(({ pod: { metadata, spec } }) =>
      (spec?.volumes ?? []).map((one) => [metadata.namespace, one.persistentVolumeClaim?.claimName].join('/')),
    );
  const ignored = (await kube.of(Volumes).list())
    .filter(({ spec: { claimRef } }) => claimRef && staying.includes(`${claimRef.namespace}/${claimRef.name}`))
    .flatMap(({ metadata, spec: { csi } }) => [
      metadata.name,
      csi && `kubernetes.io/csi/${csi.driver}^${csi.volumeHandle}`,
    ]);
  return names.filter((name) => !ignored.includes(name));
}
