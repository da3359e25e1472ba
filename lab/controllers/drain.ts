import type { Kube } from '../../clients/kube/client.js';
import { tolerating } from '../../clients/kube/errors.js';
import { Nodes, Pods } from '../../clients/kube/resources.js';
import { readyCondition, type Pod } from '../../model/kubernetes/objects.js';

/** Cordons and evicts, and gives the pods that are still awaited. */
export async function drainRound(kube: Kube, nodeName: string): Promise<Pod[]> {
  const node = await kube.of(Nodes).get(nodeName);
  if (!node) return [];
  if (!node.spec?.unschedulable) await kube.of(Nodes).patch(nodeName, { spec: { unschedulable: true } });
  const bound = await kube.of(Pods).list({ fieldSelector: `spec.nodeName=${nodeName}` });
  const pods = bound.filter(mustLeave);
  const staying = pods.filter(({ metadata }) => !metadata.deletionTimestamp);
  for (const { name, namespace } of staying.map(({ metadata }) => metadata)) {
    const eviction = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name, namespace } };
    await tolerating([404, 429], kube.of(Pods, namespace).post(name, 'eviction', eviction));
  }
  // No kubelet will confirm that an unreachable node's pods have ended.
  return readyCondition(node)?.status === 'Unknown' ? staying : pods;
}

function mustLeave({ metadata }: Pod): boolean {
  const ofDaemonSet = metadata.ownerReferences?.some(({ kind }) => kind === 'DaemonSet');
  return !ofDaemonSet && !metadata.annotations?.['kubernetes.io/config.mirror'];
}
