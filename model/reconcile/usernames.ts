// The hosts' user names. They are kept beside the SSH keys, so that a lost record can be rebuilt from a Node that has none.

import { z } from 'zod';
import { recordOnNode } from '../kubernetes/node.js';
import { machineUser } from '../platforms/platforms.js';
import type { FleetView } from './fleet-config.js';

/** By WindowsHost. */
export type Usernames = Map<string, string>;

export const UsernamesSchema = z.object({ version: z.literal(1), hosts: z.record(z.string(), z.string()) });

/** The name that a host has unless another is kept for it. */
export function usualUsername(source: string, { goal }: FleetView): string {
  return source === 'machine' ? machineUser(goal?.settings.platform ?? 'none') : 'Administrator';
}

/** Each name that is not the usual one, for as long as its host has a record or a Node. */
export function usernamesToKeep(kept: Usernames, view: FleetView): Usernames {
  const names = new Map<string, string>();
  for (const { name, spec } of [...view.nodes.flatMap((node) => recordOnNode(node) ?? []), ...view.hosts]) {
    const username = spec.username ?? kept.get(name);
    if (spec.id && username && username !== usualUsername(spec.source, view)) names.set(name, username);
    else names.delete(name);
  }
  return names;
}
