// The hosts' user names. They are stored with the SSH keys, because the copy of a record on its Node has none.

import { z } from 'zod';
import { recordOnNode } from '../kubernetes/node.js';
import { machineUser } from '../platforms/platforms.js';
import type { FleetSnapshot } from './fleet-config.js';

/** Maps the name of a WindowsHost to its user name. */
export type Usernames = Map<string, string>;

export const UsernamesSchema = z.object({ version: z.literal(1), hosts: z.record(z.string(), z.string()) });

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
