// The status of the fleet and its hosts. The objects, the commands and the metrics all get it from `computeStatus`.

import { readiness, setReadiness } from '../api/conditions.js';
import type { FleetStatus, Problem } from '../api/fleet.js';
import { displayName, type HostRecord } from '../api/host.js';
import { isOnProbation } from '../api/operation.js';
import type { ReasonAndMessage } from '../contract/progress.js';
import { hasCategory } from '../contract/reasons/index.js';
import { isCordoned, wantsReboot } from '../kubernetes/node.js';
import { hasLostItsMachine } from '../openshift/machines.js';
import type { DesiredConfig, FleetSnapshot } from '../reconcile/fleet-config.js';
import { findHostNode, hasSettings, isUpToDate } from '../reconcile/host-state.js';
import { wantedRecords } from '../reconcile/records.js';
import { buildRemovals, removalWarning } from '../reconcile/removals.js';
import { oldKeyWarning } from '../reconcile/ssh-keys.js';
import { canaryWaitReason } from '../rollout/canaries.js';
import { healthWaitReason } from '../rollout/fleet-health.js';
import { settingsHaltError } from '../rollout/halt.js';
import { hostPreflightError, preflightError } from '../rollout/preflight.js';
import { advanceRollout } from '../rollout/progress.js';
import { rolloutMembers } from '../rollout/rollout.js';
import { scheduleWaitReason } from '../rollout/schedule.js';
import { count, listSome } from '../util/text.js';
import { invalidHostError, storedErrors } from './host-errors.js';
import { NOT_OBSERVED, summarizeHost, type HostSummary } from './host-status.js';

const CONVERGED: ReasonAndMessage = { reason: 'Converged', message: 'Every host is up to date, and serves' };

const unlessEmpty = <T>(list: T[]) => (list.length > 0 ? list : undefined);

const listNames = (hosts: HostSummary[]) => listSome(hosts.map(({ host }) => displayName(host)));

/** Returns why some node, or a new one, may not go to the wanted revision at all. */
function fleetPreflightError(desired: DesiredConfig, snapshot: FleetSnapshot): ReasonAndMessage | undefined {
  const behind = rolloutMembers(snapshot).filter((host) => !isUpToDate(host, desired));
  return (
    preflightError({}, desired) ??
    behind.map((host) => hostPreflightError(host, findHostNode(host, snapshot.nodes), desired)).find(Boolean) ??
    settingsHaltError(desired)
  );
}

const isCurrent = (host: HostRecord, desired: DesiredConfig) => isUpToDate(host, desired) && hasSettings(host, desired);

/** Lists the warnings of the fleet and its hosts. They stop nothing, so they are never the fleet's reason. */
export function listFleetWarnings({ desired, hosts }: FleetSnapshot): Problem[] {
  const hostWarnings = hosts.flatMap((host) =>
    [host.status.warning, host.status.imageWarning, oldKeyWarning(host)].flatMap((warning): Problem[] =>
      warning ? [{ reason: 'HostWarning', message: `${displayName(host)}: ${warning}` }] : [],
    ),
  );
  return [...(desired?.warnings ?? []), ...hostWarnings];
}

/** Lists the problems that an operator must act on, apart from the failures of single hosts. */
export function listFleetProblems(snapshot: FleetSnapshot): Problem[] {
  const { frozen, desired, hosts, instances } = snapshot;
  const found = [desired && fleetPreflightError(desired, snapshot), removalWarning(hosts, snapshot)];
  return [...frozen, ...found.filter((problem) => problem !== undefined), ...(instances?.problems ?? [])];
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

/** Builds the problem that names the stuck hosts. It leaves out those that another problem already covers. */
function attentionProblem(hosts: HostSummary[], others: Problem[]): Problem[] {
  const reported = new Set(others.map(({ reason }) => reason));
  const stuck = hosts.filter(
    ({ stuckSince, condition }) => stuckSince !== undefined && !reported.has(condition.reason),
  );
  const names = listSome(stuck.map(({ host, condition }) => `${displayName(host)} (${condition.reason})`));
  const message = `${names} ${stuck.length === 1 ? 'needs' : 'need'} attention. "casement status" gives the cause`;
  return stuck.length > 0 ? [{ reason: 'HostsNeedAttention', message }] : [];
}

/** Says why a fleet with no problem and no rollout is not Ready yet. It names no step, so it seldom changes. */
function unfinishedWork(hosts: HostSummary[]): ReasonAndMessage | undefined {
  const unready = hosts.filter(({ condition, isExempt }) => !isExempt && condition.status !== 'True');
  const out = unready.filter(
    ({ host, node }) => !host.status.workflow && (!!host.spec.held || (node && isCordoned(node))),
  );
  if (out.length > 0)
    return { reason: 'NodesOutOfService', message: `Cordoned: ${listNames(out)}. Run "casement uncordon HOST"` };
  if (unready.length === 0) return undefined;
  if (unready.every(({ condition }) => condition.reason === NOT_OBSERVED.reason)) return NOT_OBSERVED;
  return unready.every(({ host }) => isOnProbation(host))
    ? { reason: 'OnProbation', message: `On probation: ${listNames(unready)}` }
    : { reason: 'Progressing', message: `Not finished with ${listNames(unready)} yet` };
}

/** Chooses the fleet's reason and message. The rollout's wait reason comes first, and names the other problems. */
function headline(snapshot: FleetSnapshot, hosts: HostSummary[], problems: Problem[]): ReasonAndMessage {
  const { desired, fleet } = snapshot;
  if (!desired) return problems[0] ?? NOT_OBSERVED;
  const state = rolloutState(desired, snapshot);
  if (!hasCategory(state.reason, 'progress')) {
    const others = [...new Set(problems.map(({ reason }) => reason))].filter((reason) => reason !== state.reason);
    return others.length > 0 ? { ...state, message: `${state.message} (also ${listSome(others)})` } : state;
  }
  const unfinished = problems[0] ?? (state.reason === 'Progressing' ? state : unfinishedWork(hosts));
  return unfinished ?? (fleet?.generation === fleet?.status.observedGeneration ? CONVERGED : NOT_OBSERVED);
}

function countHosts(summaries: HostSummary[], { desired }: FleetSnapshot) {
  const hosts = summaries.filter(({ host }) => !host.spec.retired);
  const upToDate = desired && hosts.filter(({ host }) => isCurrent(host, desired)).length;
  return { hosts: hosts.length, ready: hosts.filter(({ ready }) => ready).length, upToDate };
}

/**
 * Computes the status from the cluster's objects alone, so it is correct with no worker running. The reconciler passes
 * the errors that it has just seen. Other callers get those that it last stored. An operator must act on `problems`.
 */
export function computeStatus(read: FleetSnapshot, workerErrors = storedErrors(read)) {
  const snapshot = { ...read, hosts: wantedRecords(read) };
  const errors = [...snapshot.hosts.flatMap(invalidHostError), ...workerErrors];
  const firstErrors = new Map(errors.toReversed().map((error) => [error.host, error]));
  const hosts = snapshot.hosts.map((host) => summarizeHost(host, snapshot, firstErrors.get(host.name)));
  const fleetProblems = [...listFleetProblems(snapshot), ...errors];
  const problems = [...fleetProblems, ...attentionProblem(hosts, fleetProblems)];
  const state = headline(snapshot, hosts, problems);
  const condition = readiness(state === CONVERGED ? 'True' : 'False', state);
  return { condition, counts: countHosts(hosts, snapshot), problems, warnings: listFleetWarnings(snapshot), hosts };
}

type Status = ReturnType<typeof computeStatus>;

/** Returns the fleet's stored status with its counts, condition, problems and warnings brought up to date. */
export function describeFleet(stored: FleetStatus, status: Status, generation: number | undefined, now: number) {
  const { condition, counts, problems, warnings } = status;
  return {
    ...stored,
    ...counts,
    upToDate: counts.upToDate ?? stored.upToDate,
    ...setReadiness(stored, condition, generation, now),
    reason: condition.reason,
    message: condition.message,
    problems: unlessEmpty(problems),
    warnings: unlessEmpty(warnings),
  } satisfies FleetStatus;
}

/**
 * Advances the rollout and records removals. `present` is the status as it is now, since a run or an operator may have
 * written it after the snapshot was read.
 */
export function nextFleetStatus(snapshot: FleetSnapshot, present: FleetStatus): FleetStatus {
  if (!snapshot.desired) return present;
  return {
    ...advanceRollout(snapshot.desired, snapshot, present),
    removals: unlessEmpty(buildRemovals(snapshot, present)),
  };
}

export function withStatus<T extends FleetSnapshot>(snapshot: T, status: FleetStatus): T {
  const fleet = snapshot.fleet && { ...snapshot.fleet, status };
  return { ...snapshot, fleet, desired: snapshot.desired && fleet && { ...snapshot.desired, fleet } };
}
