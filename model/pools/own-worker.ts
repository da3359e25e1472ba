// Finds Casement's own workers on a pool's nodes. The built-in Temporal runs in the same pod.

import { halt, type Move } from '../contract/pools.js';
import { isCordoned } from '../kubernetes/node.js';
import { isReady, type Node, type Pod } from '../kubernetes/objects.js';
import { hasFinished, tolerates } from '../kubernetes/pods.js';

/** The labels that the Helm chart gives a worker's pod. */
export const WORKER_SELECTOR = 'app.kubernetes.io/name=casement,app.kubernetes.io/component=worker';

const fits = (pod: Pod, node: Node) =>
  isReady(node) &&
  !isCordoned(node) &&
  Object.entries(pod.spec?.nodeSelector ?? {}).every(([key, value]) => node.metadata.labels?.[key] === value) &&
  (node.spec?.taints ?? []).every((taint) => taint.effect === 'PreferNoSchedule' || tolerates(pod, taint));

export function ownWorkerOn({ metadata: { name } }: Node, nodes: Node[], workers: Pod[] = []) {
  const pod = workers.find((worker) => worker.spec?.nodeName === name && !hasFinished(worker));
  if (!pod) return undefined;
  const hasOtherNode = nodes.some((other) => other.metadata.name !== name && fits(pod, other));
  return { pod: pod.metadata.name, hasOtherNode };
}

/** Halts if the machine runs a worker that fits on no other node. Nothing would finish the drain or release the slot. */
export function keepForWorker(machine: string, worker: ReturnType<typeof ownWorkerOn>): Move | undefined {
  if (!worker || worker.hasOtherNode) return undefined;
  const cause = `${machine} runs Casement's own pod ${worker.pod}, which fits on no other node, so nothing would finish the change.`;
  const remedy =
    "Add or uncordon a Linux node, or change the chart's tolerations and nodeSelector so that the pod fits on one.";
  return halt('WorkerHasNoOtherNode', `${cause} ${remedy}`);
}
