// When a host that seems well is looked at. Nothing of this is written to the cluster, which keeps a converged fleet quiet.

import { milliseconds } from '../api/duration.js';
import type { HostRecord } from '../api/host.js';
import { isReady } from '../kubernetes/objects.js';
import { hasLostItsMachine } from '../openshift/machines.js';
import { fingerprint } from '../util/hash.js';
import { retryTime } from './failures.js';
import { hasJoined, nodeOf, type Situation, type Snapshot } from './fleet-config.js';
import { isUnlisted } from './removals.js';

/** What the reconciler carries from one look to the next. Losing it costs one extra audit, or one late one. */
export interface Audited {
  at: number;
  /** Hosts whose Node is not Ready, and that have been looked at since it turned so. */
  down: string[];
}

export const auditIntervalMs = ({ goal }: Situation) =>
  Math.max(milliseconds(goal?.fleet.spec.auditInterval ?? '0s') || Infinity, 1000);

/** Each host has its own moment in the interval, so a large fleet is not audited all at once. */
function isItsTime({ name }: HostRecord, since: number, snapshot: Snapshot): boolean {
  const offset = parseInt(fingerprint(name).slice(0, 10), 16);
  const round = (time: number) => Math.floor((time + offset) / auditIntervalMs(snapshot));
  return round(snapshot.now) > round(since);
}

function mayBeAudited(host: HostRecord, snapshot: Snapshot): boolean {
  const { held, retired } = host.spec;
  if (!snapshot.goal || held || retired || snapshot.busy.includes(host.name)) return false;
  const failure = host.status.lastFailure;
  if (hasLostItsMachine(host, snapshot)) return false;
  if (failure && retryTime(host, failure.action, snapshot) > snapshot.now) return false;
  return hasJoined(host, nodeOf(host, snapshot.nodes)) && !isUnlisted(host, snapshot.instances);
}

export function planAudits(snapshot: Snapshot, before: Audited = { at: snapshot.now, down: [] }) {
  const isDown = (host: HostRecord) => !isReady(nodeOf(host, snapshot.nodes));
  const wasSeen = ({ name }: HostRecord) => before.down.includes(name);
  const due = snapshot.hosts.filter(
    (host) =>
      ((isDown(host) && !wasSeen(host)) || isItsTime(host, before.at, snapshot)) && mayBeAudited(host, snapshot),
  );
  const down = snapshot.hosts.filter((host) => isDown(host) && (wasSeen(host) || due.includes(host)));
  return { due: due.map(({ name }) => name), audited: { at: snapshot.now, down: down.map(({ name }) => name) } };
}
