// The properties of a pod that a drain depends on.

import { z } from 'zod';
import type { Pod } from './objects.js';

const CORDON_TAINT = 'node.kubernetes.io/unschedulable';
const HOSTNAME_LABEL = 'kubernetes.io/hostname';

/** These controllers recreate an evicted pod at once. */
const REPLACING_KINDS = ['ReplicaSet', 'ReplicationController', 'StatefulSet', 'Job'];

const SetsNodeNameSchema = z.object({ 'f:spec': z.object({ 'f:nodeName': z.object({}) }) });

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
const namesItsNode = ({ metadata }: Pod) =>
  (metadata.managedFields ?? []).some(({ fieldsV1 }) => SetsNodeNameSchema.safeParse(fieldsV1).success);

const toleratesCordon = ({ spec }: Pod) =>
  (spec?.tolerations ?? []).some(
    ({ key, operator, value, effect }) =>
      (!effect || effect === 'NoSchedule') && (!key || key === CORDON_TAINT) && (operator === 'Exists' || !value),
  );

/** Whether a pod like this one can be placed on a cordoned node. */
export const ignoresCordon = (pod: Pod) => namesItsNode(pod) || toleratesCordon(pod);

/** Whether the pod's replacement is certain to run on the same node, even if that is cordoned. */
export function isPinned(pod: Pod): boolean {
  const hasOneNode = pod.spec?.nodeSelector?.[HOSTNAME_LABEL] !== undefined;
  const isReplaced = REPLACING_KINDS.includes(findController(pod)?.kind ?? '');
  return isReplaced && (namesItsNode(pod) || (hasOneNode && toleratesCordon(pod)));
}
