// Which hosts are to leave, and when. A slip of the hand must not empty the cluster before anyone can notice.

import { milliseconds } from './duration.js';
import type { FleetStatus, Problem } from './fleet.js';
import { displayName, type HostRecord } from './host.js';
import { isListed, type Instances } from './instances.js';
import { INSTANCES_CONFIG_MAP } from './names.js';
import type { Removal } from './removal-status.js';
import type { FleetView, Situation } from './situation.js';
import { listSome } from './text.js';

export function isUnlisted({ spec }: HostRecord, instances: Instances | undefined): boolean {
  return spec.source === 'byoh' && !(instances && isListed(instances, spec.address));
}

/** Malformed entries that name no known host. Each may be a known host's, mistyped. */
function strayEntries({ instances }: Situation, hosts: HostRecord[]): string[] {
  const entries = instances?.problems.flatMap(({ entry }) => entry ?? []) ?? [];
  return entries.filter((entry) => !hosts.some(({ spec }) => spec.address === entry));
}

/**
 * Notes each unlisted host once: whether it went with so many others that a grace period comes first, and whether a
 * malformed entry came in the same edit, which holds it back until that is corrected.
 */
export function noteRemovals(view: FleetView, { removals: noted = [], problems = [] }: FleetStatus): Removal[] {
  const { hosts, instances, now } = view;
  const strays = strayEntries(view, hosts);
  const isSuspect = strays.some((stray) => !problems.some(({ entry }) => entry === stray));
  const unlisted = hosts.filter((host) => isUnlisted(host, instances));
  const isNoted = ({ name }: HostRecord) => noted.some(({ host }) => host === name);
  const fresh = unlisted.filter((host) => !isNoted(host));
  const leaving = fresh.filter(({ spec }) => spec.id).length;
  const before = hosts.filter((host) => host.spec.source === 'byoh' && host.spec.id && !isNoted(host)).length;
  const isMass = !instances || (leaving > 1 && leaving > before / 2);
  const since = new Date(now).toISOString();
  const kept = noted.filter(({ host }) => unlisted.some(({ name }) => name === host));
  const added = fresh.map(({ name, spec }): Removal => {
    const matters = !!(spec.id ?? spec.retired);
    return { host: name, since, graced: isMass && matters, suspect: isSuspect && matters };
  });
  return [...kept, ...added].map((removal) => ({
    ...removal,
    suspect: (removal.suspect && strays.length > 0) || undefined,
  }));
}

/** `undefined` for a listed host, and for one that the reconciler has yet to note. */
export function removalTime(host: HostRecord, { fleet, instances }: Situation): number | undefined {
  const removal = isUnlisted(host, instances) && fleet?.status.removals?.find((noted) => noted.host === host.name);
  if (!removal || !fleet) return undefined;
  if (removal.suspect) return Infinity;
  return removal.graced ? Date.parse(removal.since) + milliseconds(fleet.spec.removalGrace) : 0;
}

export function isRemovalDue(host: HostRecord, situation: Situation): boolean {
  return (removalTime(host, situation) ?? Infinity) <= situation.now;
}

export function wantsRemoval(host: HostRecord, situation: Situation): boolean {
  const { retired, id, source } = host.spec;
  return isRemovalDue(host, situation) || (retired === true && (id !== undefined || source === 'manual'));
}

export function removalWarning(hosts: HostRecord[], situation: Situation): Problem | undefined {
  const pending = hosts.filter((host) => (removalTime(host, situation) ?? 0) > situation.now);
  if (pending.length === 0) return undefined;
  const names = listSome(pending.map(displayName));
  const first = Math.min(...pending.map((host) => removalTime(host, situation) ?? 0));
  if (first === Infinity) {
    const doubt = `${names} left ${INSTANCES_CONFIG_MAP} as a malformed entry came, which may be a slip`;
    return { reason: 'RemovalPending', message: `${doubt}. Removal waits until that entry is corrected or deleted.` };
  }
  const from = new Date(first).toISOString();
  const cause = situation.instances ? 'no longer lists most of the fleet' : 'is missing';
  const remedy = 'Put the entries back to keep them, or lower removalGrace to go ahead.';
  const message = `ConfigMap ${INSTANCES_CONFIG_MAP} ${cause}, so ${names} will be removed from ${from}. ${remedy}`;
  return { reason: 'RemovalPending', message };
}
