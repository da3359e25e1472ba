// The status of the fleet and its hosts. The objects, the commands and the metrics all get it from `computeStatus`.

import { readiness, setReadiness, type Readiness } from '../api/conditions.js';
import type { FleetStatus, Problem } from '../api/fleet.js';
import { displayName } from '../api/host.js';
import { isOnProbation } from '../api/operation.js';
import type { ReasonAndMessage } from '../contract/progress.js';
import { hasCategory } from '../contract/reasons/index.js';
import { isCordoned } from '../kubernetes/node.js';
import type { FleetSnapshot } from '../reconcile/fleet-config.js';
import { wantedRecords } from '../reconcile/wanted-records.js';
import { listSome } from '../util/text.js';
import { isCurrent, listFleetProblems, rolloutState, unlessEmpty, listFleetWarnings } from './fleet-status.js';
import { invalidHostError, storedErrors } from './host-errors.js';
import { NOT_OBSERVED, summarizeHost, type HostSummary } from './host-status.js';

export interface Status {
  /** True only with the reason `Converged`. */
  condition: Readiness;
  counts: Pick<FleetStatus, 'hosts' | 'ready' | 'upToDate'>;
  /** Everything that an operator must act on. */
  problems: Problem[];
  warnings: Problem[];
  hosts: HostSummary[];
}

const CONVERGED: ReasonAndMessage = { reason: 'Converged', message: 'Every host is up to date, and serves' };

const listNames = (hosts: HostSummary[]) => listSome(hosts.map(({ host }) => displayName(host)));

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
    return { reason: 'NodesOutOfService', message: `Cordoned: ${listNames(out)}. "casement uncordon" returns a node` };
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

function countHosts(summaries: HostSummary[], { desired }: FleetSnapshot): Status['counts'] {
  const hosts = summaries.filter(({ host }) => !host.spec.retired);
  const upToDate = desired && hosts.filter(({ host }) => isCurrent(host, desired)).length;
  return { hosts: hosts.length, ready: hosts.filter(({ ready }) => ready).length, upToDate };
}

/**
 * Computes the status from the cluster's objects alone, so it is correct with no worker running. The reconciler passes
 * the errors that it has just seen. Other callers get those that it last stored.
 */
export function computeStatus(read: FleetSnapshot, workerErrors = storedErrors(read)): Status {
  const snapshot = { ...read, hosts: wantedRecords(read) };
  const errors = [...snapshot.hosts.flatMap((host) => invalidHostError(host) ?? []), ...workerErrors];
  const firstErrors = new Map(errors.toReversed().map((error) => [error.host, error]));
  const hosts = snapshot.hosts.map((host) => summarizeHost(host, snapshot, firstErrors.get(host.name)));
  const fleetProblems = [...listFleetProblems(snapshot), ...errors];
  const problems = [...fleetProblems, ...attentionProblem(hosts, fleetProblems)];
  const notice = headline(snapshot, hosts, problems);
  const condition = readiness(notice === CONVERGED ? 'True' : 'False', notice);
  return { condition, counts: countHosts(hosts, snapshot), problems, warnings: listFleetWarnings(snapshot), hosts };
}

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
