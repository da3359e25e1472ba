// Finds fields that are written in the wrong case. Kubernetes treats them as unknown, and would use the default.

import type { FieldError } from '../fields.js';

/** The optional fields of a pool's objects. A required field in the wrong case is already reported as missing. */
const OPTIONAL_FIELDS = [
  'strategy rollout rollingUpdate type maxSurge maxUnavailable deletePolicy deletion order remediation maxInFlight',
  'selector matchLabels matchExpressions metadata labels annotations namespace paused rolloutAfter minReadySeconds',
  'progressDeadlineSeconds revisionHistoryLimit machineNaming machineNamingStrategy failureDomain readinessGates',
  'nodeDrainTimeout nodeDeletionTimeout nodeVolumeDetachTimeout',
  'nodeDrainTimeoutSeconds nodeDeletionTimeoutSeconds nodeVolumeDetachTimeoutSeconds',
  'availabilityZone keyPairName adminPassword dataVolumes providerID serverId serverName jobId mountPath mountOptions',
  'format files owner permissions content contentFrom users sshAuthorizedKeys preKubeadmCommands postKubeadmCommands',
  'joinConfiguration nodeRegistration kubeletExtraArgs criSocket imagePullPolicy ignorePreflightErrors taints patches',
].flatMap((line) => line.split(' '));

const SPELLINGS = new Map(OPTIONAL_FIELDS.map((name) => [name.toLowerCase(), name]));

/** The keys of these maps are chosen by the user, so they are not checked. */
const MAPS = ['labels', 'annotations', 'matchLabels', 'kubeletExtraArgs'];

export function findMiscasedFields(value: unknown, path: string): FieldError[] {
  if (typeof value !== 'object' || !value) return [];
  return Object.entries(value).flatMap(([key, inner]) => {
    const [field, right = key] = [`${path}.${key}`, SPELLINGS.get(key.toLowerCase())];
    if (right !== key) return { field, message: `is not a field; write ${right}` };
    return MAPS.includes(key) ? [] : findMiscasedFields(inner, field);
  });
}
