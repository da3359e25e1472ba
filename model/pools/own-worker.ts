// Casement's own workers may run on the machines of a pool, and with them the built-in Temporal.

import { isReady, type Node, type Pod, type Taint } from '../kubernetes/objects.js';

/** The chart's labels. */
export const WORKER_SELECTOR = 'app.kubernetes.io/name=casement,app.kubernetes.io/component=worker';

export interface OwnWorker {
  pod: string;
  /** Evicted, the pod would stay Pending, and nothing would end the drain or give the slot back. */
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
