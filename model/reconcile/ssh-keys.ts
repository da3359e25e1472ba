// Which earlier SSH keys Casement must keep, so that changing the key strands no host.

import { z } from 'zod';
import type { HostRecord } from '../api/host.js';
import { isReplacing } from '../api/operation.js';
import { isAlive } from '../openshift/machines.js';
import type { FleetSnapshot, FleetConfig } from './fleet-config.js';

export const KeyringSchema = z.object({
  version: z.literal(1),
  keys: z.array(z.object({ fingerprint: z.string(), text: z.string(), replacedAt: z.number().optional() })),
});

export type KeptKey = z.infer<typeof KeyringSchema>['keys'][number];

/** Whether a host may still need this key. A Machine's user data may restore its first key at any boot. */
function isNeeded({ fingerprint, replacedAt = 0 }: KeptKey, { hosts, machines }: FleetSnapshot): boolean {
  if (!machines && hosts.some(({ spec }) => spec.machine)) return true;
  const hostsNeedIt = hosts.some(
    ({ status }) => !isReplacing({ status }) && (status.key ?? fingerprint) === fingerprint,
  );
  return (
    hostsNeedIt ||
    (machines ?? []).filter(isAlive).some(({ metadata }) => Date.parse(metadata.creationTimestamp ?? '') <= replacedAt)
  );
}

/** Returns the present key, followed by the earlier keys that are still needed. */
export function keysToKeep(kept: KeptKey[], present: KeptKey, snapshot: FleetSnapshot): KeptKey[] {
  const earlier = kept
    .filter(({ fingerprint }) => fingerprint !== present.fingerprint)
    .map((key) => ({ ...key, replacedAt: key.replacedAt ?? snapshot.now }));
  return [present, ...earlier.filter((key) => isNeeded(key, snapshot))];
}

/** Whether the host needs a key change. Casement removes an old key from a Machine, but not from a BYOH host. */
export function isKeyDue(
  { spec, status }: HostRecord,
  { keyFingerprint }: Pick<FleetConfig, 'keyFingerprint'>,
): boolean {
  return (status.key ?? keyFingerprint) !== keyFingerprint || (spec.source === 'machine' && !!status.hasOldKey);
}

export const KEY_CHANGE = 'move to the new SSH key';

export function oldKeyWarning({ spec, status }: HostRecord): string | undefined {
  if (!status.hasOldKey || spec.source === 'machine') return undefined;
  return 'It accepts the new SSH key, and still an old one. Take that out of its authorized keys file.';
}
