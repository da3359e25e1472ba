// Reads a node's pods and volumes before, during and after a drain. Nothing here writes.

import { podsOn } from '../../clients/cluster/nodes.js';
import type { Kube } from '../../clients/kube/client.js';
import { DaemonSets, PodDisruptionBudgets, Pods, resource } from '../../clients/kube/resources.js';
import type { DrainOptions } from '../../model/api/drain-policy.js';
import { limitMs } from '../../model/api/duration.js';
import type { ReasonAndMessage } from '../../model/contract/progress.js';
import {
  classifyPod,
  predictBlockedPods,
  podsInTheWay,
  reportDrain,
  type DrainRule,
  type DrainSnapshot,
} from '../../model/drain/eviction.js';
import { awaitedVolumes, type PersistentVolume, type VolumeAttachment } from '../../model/drain/volumes.js';
import { isCordoned, isJoining } from '../../model/kubernetes/node.js';
import { isReady, qualifiedName, readyCondition, type Node } from '../../model/kubernetes/objects.js';
import { listSome } from '../../model/util/text.js';

const VolumeAttachments = resource<VolumeAttachment>('storage.k8s.io/v1', 'VolumeAttachment', 'volumeattachments');
const PersistentVolumes = resource<PersistentVolume>('v1', 'PersistentVolume', 'persistentvolumes');

export async function readDrainView(
  kube: Kube,
  node: Node,
  policy: DrainOptions,
  rule?: DrainRule,
): Promise<DrainSnapshot> {
  const [pods, sets] = await Promise.all([kube.of(Pods).list(podsOn(node.metadata.name)), kube.of(DaemonSets).list()]);
  const daemonSets = sets.flatMap(({ metadata }) => metadata.uid ?? []);
  return { pods, daemonSets, ready: isReady(node), now: Date.now(), policy, rule };
}

/** Lists the volumes that must still detach. It lists none for a silent kubelet, which unmounts nothing. */
export async function attachedVolumes(kube: Kube, node: Node, { pods, policy }: DrainSnapshot): Promise<string[]> {
  if (!policy.awaitsVolumes || readyCondition(node)?.status === 'Unknown') return [];
  const own = (await kube.of(VolumeAttachments).list()).filter(({ spec }) => spec.nodeName === node.metadata.name);
  const attached = own.map(async (attachment) => {
    const name = attachment.spec.source.persistentVolumeName;
    return { attachment, volume: name ? await kube.of(PersistentVolumes).get(name) : undefined };
  });
  return awaitedVolumes(node, await Promise.all(attached), pods);
}

/** Returns why a drain could not succeed however long it waited. It is checked before a slot is requested. */
export async function findDrainBlocker(
  kube: Kube,
  node: Node,
  policy: DrainOptions,
  rule?: DrainRule,
): Promise<ReasonAndMessage | undefined> {
  const view = await readDrainView(kube, node, policy, rule);
  const evicts = view.pods.some((pod) => classifyPod(pod, view) === 'evict');
  const budgets = evicts ? await kube.of(PodDisruptionBudgets).list() : [];
  const lasting = predictBlockedPods(view, budgets).filter(({ isLasting }) => isLasting);
  return lasting.length > 0 ? { reason: 'DrainBlocked', message: reportDrain(lasting).message } : undefined;
}

/** Returns why the node is not drained, or `undefined` if it is. It is the last check before services stop. */
export async function whyNotDrained(
  kube: Kube,
  node: Node,
  policy: DrainOptions,
  rule?: DrainRule,
): Promise<string | undefined> {
  if (!isCordoned(node) && !isJoining(node)) return 'it is not cordoned';
  const view = await readDrainView(kube, node, policy, rule);
  const pods = podsInTheWay(view).map(qualifiedName);
  if (pods.length > 0) return `it has pods: ${listSome(pods)}`;
  // If the wait for volumes has a limit, the drain has already waited that long.
  const volumes = limitMs(policy.volumeDetachTimeout) === Infinity ? await attachedVolumes(kube, node, view) : [];
  return volumes.length > 0 ? `it has volumes attached: ${listSome(volumes)}` : undefined;
}
