import type { FleetStatus, Problem } from '../api/fleet.js';
import { displayName, type HostRecord } from '../api/host.js';
import type { Notice } from '../contract/progress.js';
import { wantsReboot } from '../kubernetes/node.js';
import { hasLostItsMachine } from '../openshift/machines.js';
import { hasSettings, isUpToDate, nodeOf, type FleetView, type Goal } from '../reconcile/fleet-config.js';
import { noteRemovals, removalWarning } from '../reconcile/removals.js';
import { oldKeyWarning } from '../reconcile/ssh-keys.js';
import { canaryWaitReason } from '../rollout/canaries.js';
import { healthWaitReason } from '../rollout/fleet-health.js';
import { settingsHaltError } from '../rollout/halt.js';
import { hostPreflightError, preflightError } from '../rollout/preflight.js';
import { advanceRollout } from '../rollout/progress.js';
import { rolloutMembers } from '../rollout/rollout.js';
import { scheduleWaitReason } from '../rollout/schedule.js';
import { count } from '../util/text.js';

export function withStatus<View extends FleetView>(view: View, status: FleetStatus): View {
  const fleet = view.fleet && { ...view.fleet, status };
  return { ...view, fleet, goal: view.goal && fleet && { ...view.goal, fleet } };
}

/** Why some node, or a new one, may not go to the wanted revision at all. */
function refusalOf(goal: Goal, view: FleetView): Notice | undefined {
  const behind = rolloutMembers(view).filter((host) => !isUpToDate(host, goal));
  return (
    preflightError({}, goal) ??
    behind.map((host) => hostPreflightError(host, nodeOf(host, view.nodes), goal)).find(Boolean) ??
    settingsHaltError(goal)
  );
}

const isCurrent = (host: HostRecord, goal: Goal) => isUpToDate(host, goal) && hasSettings(host, goal);

/** What stops nothing, and so is never the headline. */
export function warningsOf({ goal, hosts }: FleetView): Problem[] {
  const ofHosts = hosts.flatMap((host): Problem[] =>
    [host.status.warning, host.status.imageWarning, oldKeyWarning(host)].flatMap((warning) =>
      warning ? [{ reason: 'HostWarning', message: `${displayName(host)}: ${warning}` }] : [],
    ),
  );
  return [...(goal?.warnings ?? []), ...ofHosts];
}

/** Everything that a person must act on, apart from single hosts' failures. */
export function problemsOf(view: FleetView): Problem[] {
  const notices = [view.goal && refusalOf(view.goal, view), removalWarning(view.hosts, view)];
  return [...view.frozen, ...notices.filter((notice) => notice !== undefined), ...(view.instances?.problems ?? [])];
}

/** What the rollout is doing or waiting for, in one line. */
export function rolloutState(goal: Goal, view: FleetView): Notice {
  const behind = view.hosts.filter(
    (host) => !host.spec.retired && !hasLostItsMachine(host, view) && !isCurrent(host, goal),
  ).length;
  const toRestart = view.hosts.filter((host) => wantsReboot(nodeOf(host, view.nodes))).length;
  const refusal = refusalOf(goal, view);
  if (refusal) return refusal;
  if (behind + toRestart === 0) return { reason: 'Converged', message: 'Every host is up to date' };
  const obstacle = scheduleWaitReason(goal, view.now) ?? healthWaitReason(goal, view);
  const canary = behind > 0 && rolloutMembers(view).length > 0 ? canaryWaitReason(goal, view) : undefined;
  const left =
    behind > 0 ? `${count(behind, 'host')} not up to date yet` : `${count(toRestart, 'host')} still to restart`;
  return obstacle ?? canary ?? { reason: 'Progressing', message: left };
}

export const unlessEmpty = <T>(list: T[]) => (list.length > 0 ? list : undefined);

/**
 * Moves the rollout on, and notes removals. Takes the status as it is now, since a run or an operator may have written
 * it after the view was read.
 */
export function nextFleetStatus(seen: FleetView, present: FleetStatus): FleetStatus {
  if (!seen.goal) return present;
  return { ...advanceRollout(seen.goal, seen, present), removals: unlessEmpty(noteRemovals(seen, present)) };
}
