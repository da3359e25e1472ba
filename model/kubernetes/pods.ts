// What a pod's own fields tell a drain.

import { z } from 'zod';
import type { Pod } from './objects.js';

const CORDON_TAINT = 'node.kubernetes.io/unschedulable';
const HOSTNAME_LABEL = 'kubernetes.io/hostname';

/** These make the same pod again at once. */
const REPLACING_KINDS = ['ReplicaSet', 'ReplicationController', 'StatefulSet', 'Job'];

const SetsNodeNameSchema = z.object({ 'f:spec': z.object({ 'f:nodeName': z.object({}) }) });

export function controllerOf(pod: Pod) {
  return pod.metadata.ownerReferences?.find((owner) => owner.controller);
}

export const hasFinished = (pod: Pod) => ['Succeeded', 'Failed'].includes(pod.status?.phase ?? '');

export const isMirror = (pod: Pod) => pod.metadata.annotations?.['kubernetes.io/config.mirror'] !== undefined;

export const hasEmptyDir = (pod: Pod) => (pod.spec?.volumes ?? []).some(({ emptyDir }) => emptyDir);

/** As `namespace/name`. Kubernetes names the claim of an ephemeral volume after the pod and the volume. */
export function claimsOf({ metadata, spec }: Pod): string[] {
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

/** A pod like this one can land on a cordoned node. */
export const ignoresCordon = (pod: Pod) => namesItsNode(pod) || toleratesCordon(pod);

/** Its replacement is certain to land on the same node, cordoned or not. */
export function isPinned(pod: Pod): boolean {
  const hasOneNode = pod.spec?.nodeSelector?.[HOSTNAME_LABEL] !== undefined;
  const isReplaced = REPLACING_KINDS.includes(controllerOf(pod)?.kind ?? '');
  return isReplaced && (namesItsNode(pod) || (hasOneNode && toleratesCordon(pod)));
}
