// Finds slips in a pool file's text: fields in the wrong case, and placeholders that were not filled in.

import type { FieldError } from '../fields.js';
import { PASSWORD_FIELDS } from '../providers/index.js';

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

/** Kubernetes treats a field in the wrong case as unknown, and would use the default. */
export function findMiscasedFields(value: unknown, path: string): FieldError[] {
  if (typeof value !== 'object' || !value) return [];
  return Object.entries(value).flatMap(([key, inner]) => {
    const field = `${path}.${key}`;
    const right = SPELLINGS.get(key.toLowerCase()) ?? key;
    if (right !== key) return { field, message: `is not a field; write ${right}` };
    return MAPS.includes(key) ? [] : findMiscasedFields(inner, field);
  });
}

/**
 * Finds leftover placeholders such as <worker-ip>. Scripts, files and passwords may contain angle brackets of their
 * own, so the pattern is stricter there, and a password is never quoted.
 */
export function findPlaceholders(value: unknown, path: string[] = []): FieldError[] {
  if (typeof value === 'object' && value)
    return Object.entries(value).flatMap(([key, inner]) => findPlaceholders(inner, [...path, key]));
  if (typeof value !== 'string') return [];
  const field = path.join('.');
  const pattern = /Commands\.|\.content$|\.annotations\./.test(field) ? /<[a-z0-9]+(-[a-z0-9]+)+>/g : /<[^<>\n]+>/g;
  const found = value.match(pattern)?.find((tag) => !value.includes(tag.replace('<', '</')));
  const isPassword = PASSWORD_FIELDS.includes(field);
  if (!found || (isPassword && found !== value)) return [];
  return [{ field, message: `${isPassword ? 'it' : found} is still a placeholder; fill it in` }];
}
