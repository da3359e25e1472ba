// Which hosts are to leave, and when. A slip of the hand must not empty the cluster before anyone can notice.

import { milliseconds } from '../api/duration.js';
import type { FleetStatus, Problem } from '../api/fleet.js';
import { displayName, type HostRecord } from '../api/host.js';
import { isListed, type Instances } from '../api/instances.js';
import { operationOf } from '../api/operation.js';
import type { Removal } from '../api/removal-status.js';
import { INSTANCES_CONFIG_MAP } from '../contract/names.js';
import { wmcoNodeOf } from '../openshift/wmco.js';
import { listSome } from '../util/text.js';
import type { FleetView, Situation } from './fleet-config.js';

export function isUnlisted({ spec }: HostRecord, instances: Instances | undefined): boolean {
  return spec.source === 'byoh' && !(instances && isListed(instances, spec.address));
}

/** The entries, malformed ones too, of which it is not known which machine they are. Each may be a known host's, mistyped. */
function unidentifiedEntries(view: FleetView): string[] {
  const { hosts, instances } = view;
  const listed = new Set(hosts.filter((host) => !isUnlisted(host, instances)).map(({ name }) => name));
  const isIdentified = (host: HostRecord) => {
    const { spec, status } = host;
    const succeedsAnother = status.conflictsWith !== undefined && !listed.has(status.conflictsWith);
    return !spec.machine && (!!spec.id || !!spec.retired || succeedsAnother || !!wmcoNodeOf(host, view));
  };
  const identified = new Set(hosts.filter(isIdentified).map(({ spec }) => spec.address));
  const malformed = instances?.problems.flatMap(({ entry }) => entry ?? []) ?? [];
  const entries = new Set([...(instances?.entries ?? []).map(({ address }) => address), ...malformed]);
  return [...entries].filter((entry) => !identified.has(entry));
}

/**
 * Notes for each unlisted host whether it went with so many others that a grace period comes first, and whether it
 * waits for an unidentified entry. It does not matter whether that entry came before it went, with it, or later.
 */
export function noteRemovals(view: FleetView, { removals: noted = [] }: FleetStatus): Removal[] {
  const { hosts, instances, now } = view;
  const unlisted = hosts.filter((host) => isUnlisted(host, instances));
  const doubtful = unlisted.length > 0 ? unidentifiedEntries(view) : [];
  const noteOf = ({ name }: HostRecord) => noted.find(({ host }) => host === name);
  const leaving = unlisted.filter((host) => host.spec.id && !noteOf(host)).length;
  const before = hosts.filter((host) => host.spec.source === 'byoh' && host.spec.id && !noteOf(host)).length;
  const isMass = !instances || (leaving > 1 && leaving > before / 2);
  return unlisted.map((host) => {
    const matters = !!(host.spec.id ?? host.spec.retired ?? host.status.target);
    const { since, graced } = noteOf(host) ?? { since: new Date(now).toISOString(), graced: isMass && matters };
    const waits = matters && doubtful.length > 0 && !operationOf(host, 'Removing');
    return { host: host.name, since, graced, ...(waits && { suspect: true, entries: listSome(doubtful) }) };
  });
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
  const pending = hosts.filter(
    (host) => (removalTime(host, situation) ?? 0) > situation.now && !wantsRemoval(host, situation),
  );
  if (pending.length === 0) return undefined;
  const names = listSome(pending.map(displayName));
  const first = Math.min(...pending.map((host) => removalTime(host, situation) ?? 0));
  if (first === Infinity) {
    const entries = situation.fleet?.status.removals?.find((noted) => noted.entries)?.entries ?? 'an entry';
    const doubt = `${names} left ${INSTANCES_CONFIG_MAP}, but may be listed there by mistake as ${entries}`;
    const wait = 'Removal waits until that entry is corrected, identified as another machine, or deleted';
    return { reason: 'RemovalPending', message: `${doubt}. ${wait}. "casement deconfigure HOST" removes it anyway.` };
  }
  const from = new Date(first).toISOString();
  const cause = situation.instances ? 'no longer lists most of the fleet' : 'is missing';
  const remedy = 'Put the entries back to keep them, or lower removalGrace to go ahead.';
  const message = `ConfigMap ${INSTANCES_CONFIG_MAP} ${cause}, so ${names} will be removed from ${from}. ${remedy}`;
  return { reason: 'RemovalPending', message };
}
