// The status of the fleet and of each host. The objects, the commands and the metrics all take it from `statusOf`.

import { readiness, setReadiness, type Readiness } from '../api/conditions.js';
import type { FleetStatus, Problem } from '../api/fleet.js';
import { displayName } from '../api/host.js';
import { isOnProbation } from '../api/operation.js';
import type { Notice } from '../contract/progress.js';
import { hasCategory } from '../contract/reasons/index.js';
import { isCordoned } from '../kubernetes/node.js';
import { hasSettings, isUpToDate, type FleetView } from '../reconcile/fleet-config.js';
import { wantedRecords } from '../reconcile/wanted-records.js';
import { listSome } from '../util/text.js';
import { problemsOf, rolloutState, unlessEmpty, warningsOf } from './fleet-status.js';
import { invalidHostError, storedErrors } from './host-errors.js';
import { NOT_OBSERVED, summarizeHost, type HostSummary } from './host-status.js';

export interface Status {
  /** True only with the reason `Converged`. */
  condition: Readiness;
  counts: Pick<FleetStatus, 'hosts' | 'ready' | 'upToDate'>;
  /** All that a person must act on. */
  problems: Problem[];
  warnings: Problem[];
  hosts: HostSummary[];
}

const CONVERGED: Notice = { reason: 'Converged', message: 'Every host is up to date, and serves' };

const namesOf = (hosts: HostSummary[]) => listSome(hosts.map(({ host }) => displayName(host)));

/** Leaves out the hosts that another problem already names. */
function attentionProblem(hosts: HostSummary[], others: Problem[]): Problem[] {
  const told = new Set(others.map(({ reason }) => reason));
  const stuck = hosts.filter(({ stuckSince, condition }) => stuckSince !== undefined && !told.has(condition.reason));
  const names = listSome(stuck.map(({ host, condition }) => `${displayName(host)} (${condition.reason})`));
  const message = `${names} ${stuck.length === 1 ? 'needs' : 'need'} attention. "casement status" gives the cause`;
  return stuck.length > 0 ? [{ reason: 'HostsNeedAttention', message }] : [];
}

/** Why a fleet that has no problem, and nothing left to roll out, is not Ready yet. It names no step, so it seldom changes. */
function unfinishedWork(hosts: HostSummary[]): Notice | undefined {
  const unready = hosts.filter(({ condition, isExempt }) => !isExempt && condition.status !== 'True');
  const out = unready.filter(
    ({ host, node }) => !host.status.workflow && (!!host.spec.held || (node && isCordoned(node))),
  );
  if (out.length > 0)
    return { reason: 'NodesOutOfService', message: `Cordoned: ${namesOf(out)}. "casement uncordon" returns a node` };
  if (unready.length === 0) return undefined;
  if (unready.every(({ condition }) => condition.reason === NOT_OBSERVED.reason)) return NOT_OBSERVED;
  return unready.every(({ host }) => isOnProbation(host))
    ? { reason: 'OnProbation', message: `On probation: ${namesOf(unready)}` }
    : { reason: 'Progressing', message: `Not finished with ${namesOf(unready)} yet` };
}

/** What the rollout waits for comes first, and names the other problems. */
function headline(view: FleetView, hosts: HostSummary[], problems: Problem[]): Notice {
  const { goal, fleet } = view;
  if (!goal) return problems[0] ?? NOT_OBSERVED;
  const state = rolloutState(goal, view);
  if (!hasCategory(state.reason, 'progress')) {
    const others = [...new Set(problems.map(({ reason }) => reason))].filter((reason) => reason !== state.reason);
    return others.length > 0 ? { ...state, message: `${state.message} (also ${listSome(others)})` } : state;
  }
  const unfinished = problems[0] ?? (state.reason === 'Progressing' ? state : unfinishedWork(hosts));
  return unfinished ?? (fleet?.generation === fleet?.status.observedGeneration ? CONVERGED : NOT_OBSERVED);
}

function countsOf(summaries: HostSummary[], { goal }: FleetView): Status['counts'] {
  const hosts = summaries.filter(({ host }) => !host.spec.retired);
  const upToDate = goal && hosts.filter(({ host }) => isUpToDate(host, goal) && hasSettings(host, goal)).length;
  return { hosts: hosts.length, ready: hosts.filter(({ ready }) => ready).length, upToDate };
}

/**
 * Works from the cluster's objects alone, so it is true with no worker running.
 * The reconciler passes the errors that it has just met; everyone else takes those that it last stored.
 */
export function statusOf(read: FleetView, workerErrors = storedErrors(read)): Status {
  const view = { ...read, hosts: wantedRecords(read) };
  const errors = [...view.hosts.flatMap((host) => invalidHostError(host) ?? []), ...workerErrors];
  const firstErrors = new Map(errors.toReversed().map((error) => [error.host, error]));
  const hosts = view.hosts.map((host) => summarizeHost(host, view, firstErrors.get(host.name)));
  const ofFleet = [...problemsOf(view), ...errors];
  const problems = [...ofFleet, ...attentionProblem(hosts, ofFleet)];
  const notice = headline(view, hosts, problems);
  const condition = readiness(notice === CONVERGED ? 'True' : 'False', notice);
  return { condition, counts: countsOf(hosts, view), problems, warnings: warningsOf(view), hosts };
}

/** The fleet's stored status, with all that describes the fleet replaced. */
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
