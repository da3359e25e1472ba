// Finds Casement's own workers on a pool's nodes. The built-in Temporal runs in the same pod.

import { isReady, type Node, type Pod, type Taint } from '../kubernetes/objects.js';

/** The labels that the Helm chart gives a worker's pod. */
export const WORKER_SELECTOR = 'app.kubernetes.io/name=casement,app.kubernetes.io/component=worker';

export interface OwnWorker {
  pod: string;
  /** The pod fits on no other node. If it were evicted, no worker would finish the drain or release the slot. */
  hasNoOtherNode: boolean;
}

const tolerates = ({ spec }: Pod, taint: Taint) =>
  (spec?.tolerations ?? []).some(
    ({ key, operator, value = '', effect }) =>
      (!effect || effect === taint.effect) &&
      (!key || key === taint.key) &&
      (operator === 'Exists' || value === (taint.value ?? '')),
  );

const fits = (pod: Pod, node: Node) =>
  isReady(node) &&
  !node.spec?.unschedulable &&
  Object.entries(pod.spec?.nodeSelector ?? {}).every(([key, value]) => node.metadata.labels?.[key] === value) &&
  (node.spec?.taints ?? []).every((taint) => taint.effect === 'PreferNoSchedule' || tolerates(pod, taint));

export function ownWorkerOn(node: Node, nodes: Node[], workers: Pod[]): OwnWorker | undefined {
  const { name } = node.metadata;
  const pod = workers.find(({ spec, status }) => spec?.nodeName === name && !hasEnded(status?.phase));
  if (!pod) return undefined;
  const hasOther = nodes.some((other) => other.metadata.name !== name && fits(pod, other));
  return { pod: pod.metadata.name, hasNoOtherNode: !hasOther };
}

const hasEnded = (phase?: string) => phase === 'Succeeded' || phase === 'Failed';
