import { specManagers, type Pod, type Taint } from './objects.js';

const CORDON_TAINT: Taint = { key: 'node.kubernetes.io/unschedulable', effect: 'NoSchedule' };
const HOSTNAME_LABEL = 'kubernetes.io/hostname';

/** These controllers recreate an evicted pod at once. */
const REPLACING_KINDS = ['ReplicaSet', 'ReplicationController', 'StatefulSet', 'Job'];

export function findController(pod: Pod) {
  return pod.metadata.ownerReferences?.find((owner) => owner.controller);
}

export const hasFinished = (pod: Pod) => ['Succeeded', 'Failed'].includes(pod.status?.phase ?? '');

export const isMirrorPod = (pod: Pod) => pod.metadata.annotations?.['kubernetes.io/config.mirror'] !== undefined;

export const hasEmptyDir = (pod: Pod) => (pod.spec?.volumes ?? []).some(({ emptyDir }) => emptyDir);

/** Lists a pod's PersistentVolumeClaims as `namespace/name`. An ephemeral volume's is named `POD-VOLUME`. */
export function listVolumeClaims({ metadata, spec }: Pod): string[] {
  return (spec?.volumes ?? [])
    .flatMap(({ name, persistentVolumeClaim, ephemeral }) =>
      ephemeral ? `${metadata.name}-${name}` : (persistentVolumeClaim?.claimName ?? []),
    )
    .map((claim) => `${metadata.namespace ?? ''}/${claim}`);
}

/** The scheduler's binding has no field manager, so a managed `nodeName` came from whoever made the pod. */
const namesItsNode = (pod: Pod) => specManagers(pod, 'nodeName').length > 0;

export const tolerates = ({ spec }: Pod, taint: Taint) =>
  (spec?.tolerations ?? []).some(
    ({ key, operator, value = '', effect }) =>
      (!effect || effect === taint.effect) &&
      (!key || key === taint.key) &&
      (operator === 'Exists' || value === (taint.value ?? '')),
  );

/** Whether a pod like this one can be placed on a cordoned node. */
export const ignoresCordon = (pod: Pod) => namesItsNode(pod) || tolerates(pod, CORDON_TAINT);

/** Whether the pod's replacement is certain to run on the same node, even if that is cordoned. */
export function isPinned(pod: Pod): boolean {
  const hasOneNode = pod.spec?.nodeSelector?.[HOSTNAME_LABEL] !== undefined;
  const isReplaced = REPLACING_KINDS.includes(findController(pod)?.kind ?? '');
  return isReplaced && (namesItsNode(pod) || (hasOneNode && tolerates(pod, CORDON_TAINT)));
}
