import type { FleetStatus, Problem } from '../api/fleet.js';
import { displayName, type HostRecord } from '../api/host.js';
import type { ReasonAndMessage } from '../contract/progress.js';
import { wantsReboot } from '../kubernetes/node.js';
import { hasLostItsMachine } from '../openshift/machines.js';
import {
  hasSettings,
  isUpToDate,
  findHostNode,
  type FleetSnapshot,
  type DesiredConfig,
} from '../reconcile/fleet-config.js';
import { buildRemovals, removalWarning } from '../reconcile/removals.js';
import { oldKeyWarning } from '../reconcile/ssh-keys.js';
import { canaryWaitReason } from '../rollout/canaries.js';
import { healthWaitReason } from '../rollout/fleet-health.js';
import { settingsHaltError } from '../rollout/halt.js';
import { hostPreflightError, preflightError } from '../rollout/preflight.js';
import { advanceRollout } from '../rollout/progress.js';
import { rolloutMembers } from '../rollout/rollout.js';
import { scheduleWaitReason } from '../rollout/schedule.js';
import { count } from '../util/text.js';

export function withStatus<T extends FleetSnapshot>(snapshot: T, status: FleetStatus): T {
  const fleet = snapshot.fleet && { ...snapshot.fleet, status };
  return { ...snapshot, fleet, desired: snapshot.desired && fleet && { ...snapshot.desired, fleet } };
}

/** Returns why some node, or a new one, may not go to the wanted revision at all. */
function fleetPreflightError(desired: DesiredConfig, snapshot: FleetSnapshot): ReasonAndMessage | undefined {
  const behind = rolloutMembers(snapshot).filter((host) => !isUpToDate(host, desired));
  return (
    preflightError({}, desired) ??
    behind.map((host) => hostPreflightError(host, findHostNode(host, snapshot.nodes), desired)).find(Boolean) ??
    settingsHaltError(desired)
  );
}

export const isCurrent = (host: HostRecord, desired: DesiredConfig) =>
  isUpToDate(host, desired) && hasSettings(host, desired);

/** Lists the warnings of the fleet and its hosts. They stop nothing, so they are never the fleet's reason. */
export function listFleetWarnings({ desired, hosts }: FleetSnapshot): Problem[] {
  const hostWarnings = hosts.flatMap((host): Problem[] =>
    [host.status.warning, host.status.imageWarning, oldKeyWarning(host)].flatMap((warning) =>
      warning ? [{ reason: 'HostWarning', message: `${displayName(host)}: ${warning}` }] : [],
    ),
  );
  return [...(desired?.warnings ?? []), ...hostWarnings];
}

/** Lists the problems that an operator must act on, apart from the failures of single hosts. */
export function listFleetProblems(snapshot: FleetSnapshot): Problem[] {
  const notices = [
    snapshot.desired && fleetPreflightError(snapshot.desired, snapshot),
    removalWarning(snapshot.hosts, snapshot),
  ];
  return [
    ...snapshot.frozen,
    ...notices.filter((notice) => notice !== undefined),
    ...(snapshot.instances?.problems ?? []),
  ];
}

/** Says in one line what the rollout is doing or waiting for. */
export function rolloutState(desired: DesiredConfig, snapshot: FleetSnapshot): ReasonAndMessage {
  const behind = snapshot.hosts.filter(
    (host) => !host.spec.retired && !hasLostItsMachine(host, snapshot) && !isCurrent(host, desired),
  ).length;
  const toRestart = snapshot.hosts.filter((host) => wantsReboot(findHostNode(host, snapshot.nodes))).length;
  const error = fleetPreflightError(desired, snapshot);
  if (error) return error;
  if (behind + toRestart === 0) return { reason: 'Converged', message: 'Every host is up to date' };
  const wait = scheduleWaitReason(desired, snapshot.now) ?? healthWaitReason(desired, snapshot);
  const canary = behind > 0 && rolloutMembers(snapshot).length > 0 ? canaryWaitReason(desired, snapshot) : undefined;
  const left =
    behind > 0 ? `${count(behind, 'host')} not up to date yet` : `${count(toRestart, 'host')} still to restart`;
  return wait ?? canary ?? { reason: 'Progressing', message: left };
}

export const unlessEmpty = <T>(list: T[]) => (list.length > 0 ? list : undefined);

/**
 * Advances the rollout and records removals. `present` is the status as it is now, since a run or an operator may have
 * written it after the snapshot was read.
 */
export function nextFleetStatus(seen: FleetSnapshot, present: FleetStatus): FleetStatus {
  if (!seen.desired) return present;
  return { ...advanceRollout(seen.desired, seen, present), removals: unlessEmpty(buildRemovals(seen, present)) };
}
