// What the Secret casement-ssh-keys keeps so that no host is stranded: earlier SSH keys, and the hosts' user names.

import { z } from 'zod';
import type { HostRecord } from '../api/host.js';
import { isReplacing } from '../api/operation.js';
import { recordOnNode } from '../kubernetes/node.js';
import { isAlive } from '../openshift/machines.js';
import { machineUser } from '../platforms/platforms.js';
import type { FleetConfig, FleetSnapshot } from './fleet-config.js';

export const KeyringSchema = z.object({
  version: z.literal(1),
  keys: z.array(z.object({ fingerprint: z.string(), text: z.string(), replacedAt: z.number().optional() })),
});

export type KeptKey = z.infer<typeof KeyringSchema>['keys'][number];

/** Whether a host may still need this key. A Machine's user data may restore its first key at any boot. */
function isNeeded({ fingerprint, replacedAt = 0 }: KeptKey, { hosts, machines }: FleetSnapshot): boolean {
  if (!machines && hosts.some(({ spec }) => spec.machine)) return true;
  if (hosts.some((host) => !isReplacing(host) && (host.status.key ?? fingerprint) === fingerprint)) return true;
  return !!machines?.some((one) => isAlive(one) && Date.parse(one.metadata.creationTimestamp ?? '') <= replacedAt);
}

/** Returns the present key, followed by the earlier keys that are still needed. */
export function keysToKeep(kept: KeptKey[], present: KeptKey, snapshot: FleetSnapshot): KeptKey[] {
  const earlier = kept
    .filter(({ fingerprint }) => fingerprint !== present.fingerprint)
    .map((key) => ({ ...key, replacedAt: key.replacedAt ?? snapshot.now }));
  return [present, ...earlier.filter((key) => isNeeded(key, snapshot))];
}

/** Whether the host needs a key change. Casement removes an old key from a Machine, but not from a BYOH host. */
export function isKeyDue({ spec, status }: HostRecord, { keyFingerprint }: Pick<FleetConfig, 'keyFingerprint'>) {
  return (status.key ?? keyFingerprint) !== keyFingerprint || (spec.source === 'machine' && !!status.hasOldKey);
}

export const KEY_CHANGE = 'move to the new SSH key';

export function oldKeyWarning({ spec, status }: HostRecord): string | undefined {
  if (!status.hasOldKey || spec.source === 'machine') return undefined;
  return 'It accepts the new SSH key, but also an old one. Remove the old key from its authorized keys file.';
}

/** Maps the name of a WindowsHost to its user name, which the copy of the record on its Node lacks. */
export type Usernames = Map<string, string>;

/** Returns the user name that a host has unless another is stored for it. */
export function defaultUsername(source: string, { desired }: FleetSnapshot): string {
  return source === 'machine' ? machineUser(desired?.settings.platform ?? 'none') : 'Administrator';
}

/** Returns the user names to store: those that are not the default, of hosts that have a record or a Node. */
export function usernamesToKeep(kept: Usernames, snapshot: FleetSnapshot): Usernames {
  const names = new Map<string, string>();
  for (const { name, spec } of [...snapshot.nodes.flatMap((node) => recordOnNode(node) ?? []), ...snapshot.hosts]) {
    const username = spec.username ?? kept.get(name);
    if (spec.id && username && username !== defaultUsername(spec.source, snapshot)) names.set(name, username);
    else names.delete(name);
  }
  return names;
}
