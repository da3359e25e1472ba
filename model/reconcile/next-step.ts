// Decides, from the present state alone, what each host needs next.

import type { HostRecord, HostStatus } from '../api/host.js';
import { isOnProbation, isReplacing, isUnverified, operationOf } from '../api/operation.js';
import { HOST_WORKFLOWS, type HostAction } from '../contract/names.js';
import { OPERATIONS } from '../contract/operations.js';
import { CANCELLED, type Notice } from '../contract/progress.js';
import { hasCategory } from '../contract/reasons/index.js';
import { isCordoned, wantsReboot } from '../kubernetes/node.js';
import { isReady, type Node } from '../kubernetes/objects.js';
import { hasLostItsMachine, MACHINE_LEFT_ALONE, needsReplacement } from '../openshift/machines.js';
import { NOT_ADOPTED, wmcoNodeOf } from '../openshift/wmco.js';
import { settingsAreDue } from '../rollout/first-host.js';
import { putsOffReboot, refusalFor } from '../rollout/gates.js';
import { haltOf } from '../rollout/rollout.js';
import {
  hasJoined,
  hasLooseEnds,
  inputsOf,
  isUpToDate,
  needsBootstrap,
  nodeOf,
  targetOfHost,
  type FleetView,
  type Goal,
  type Situation,
} from './fleet-config.js';
import { isUnlisted, removalTime, removalWarning, wantsRemoval } from './removals.js';

const FIRST_BACKOFF_MS = 30_000;
const LONGEST_BACKOFF_MS = 30 * 60_000;

export interface Snapshot extends FleetView {
  /** Hosts whose recorded workflow is still open. */
  busy: string[];
  /** When the SSH key last changed, if any host may not have followed. */
  keyChangedAt?: number;
}

export interface Decision {
  start?: HostAction;
  /** When the passing of time alone may change the decision. */
  retryAt?: number;
  /** For a host on which no run is open or due. */
  status?: HostStatus;
}

/** The node that halted the rollout shows why until someone answers. */
export const causedHalt = ({ status }: HostRecord, goal: Goal) =>
  status.reason === 'RolledBack' && haltOf(goal) !== undefined;

function needsUpgrade(host: HostRecord, node: Node, goal: Goal): boolean {
  const { lastFailure } = host.status;
  const failedChange = lastFailure && OPERATIONS[lastFailure.action].changesRevision;
  if (failedChange && !causedHalt(host, goal)) return true;
  return !isUpToDate(host, goal) && !refusalFor(host, node, goal);
}

function actionForMember(host: HostRecord, node: Node, goal: Goal, snapshot: Snapshot): HostAction | undefined {
  const isLoose = hasLooseEnds(host, node) || snapshot.slotHolders.includes(host.name);
  if (operationOf(host, 'Restarting')) return 'reboot';
  if (isUnlisted(host, snapshot.instances)) return isLoose ? 'upgrade' : undefined;
  if (wantsReboot(node) && !putsOffReboot(host, node, goal)) return 'reboot';
  const settingsDue = settingsAreDue({ action: 'upgrade', byHand: false }, host, snapshot);
  return isLoose || settingsDue || needsUpgrade(host, node, goal) ? 'upgrade' : undefined;
}

function wantedAction(host: HostRecord, goal: Goal, snapshot: Snapshot): HostAction | undefined {
  if (wantsRemoval(host, snapshot)) return 'deconfigure';
  if (isReplacing(host)) return 'replace';
  if (host.spec.retired || host.spec.held) return undefined;
  if (needsReplacement(host, snapshot, snapshot.keyChangedAt)) return 'replace';
  const node = nodeOf(host, snapshot.nodes);
  if (hasJoined(host, node) && !needsBootstrap(host, node)) return actionForMember(host, node, goal, snapshot);
  return isUnlisted(host, snapshot.instances) ? undefined : 'provision';
}

/** Nothing but the watch of its probation is due, and that does no harm. */
const isOnlyWatched = (host: HostRecord, { goal }: Situation) =>
  isOnProbation(host) && !!goal && host.status.previousTarget !== targetOfHost(goal, host);

/** A cancelled host waits for its operator, unless it is to be removed and removal is not what was cancelled. */
export function retryTime(host: HostRecord, action: HostAction, situation: Situation): number {
  const failure = host.status.lastFailure;
  if (!failure) return 0;
  if (!failure.retryAt && action === 'upgrade' && isOnlyWatched(host, situation)) return 0;
  if (!failure.retryAt) return action === 'deconfigure' && failure.action !== action ? 0 : Infinity;
  return failure.action === action && failure.inputs === inputsOf(host, situation) ? Date.parse(failure.retryAt) : 0;
}

export const NODE_NOT_READY: Notice = {
  reason: 'NodeNotReady',
  message: 'The host is configured, but its Node is not Ready',
};

export function probationNotice(host: Pick<HostRecord, 'status'>): Notice | undefined {
  const probation = operationOf(host, 'Probation');
  return probation && { reason: 'OnProbation', message: `Serving, and on probation until ${probation.until}` };
}

function memberStatus(host: HostRecord, node: Node | undefined, { goal }: Situation): HostStatus {
  if (!node) return { phase: 'NotReady', reason: 'NodeMissing', message: 'The host has joined, but its Node is gone' };
  if (host.spec.held) {
    const message = 'Held for its operator; "casement uncordon" verifies and returns it';
    return { phase: 'Cordoned', reason: 'Held', message };
  }
  if (!isReady(node)) return { phase: 'NotReady', ...NODE_NOT_READY };
  if (isUnverified(host))
    return { phase: 'NotReady', reason: 'NotVerified', message: 'It was left in mid-change, and is not verified yet' };
  if (isCordoned(node)) {
    const message = 'Cordoned by an operator; "casement uncordon" returns it to service';
    return { phase: 'Cordoned', reason: 'Cordoned', message };
  }
  const probation = probationNotice(host);
  if (probation) return { phase: 'Upgrading', ...probation };
  const serving = `Serving on release ${host.status.release ?? ''}`;
  const refusal = goal && !isUpToDate(host, goal) && refusalFor(host, node, goal);
  return refusal
    ? { phase: 'Ready', reason: refusal.reason, message: `${serving}; see the fleet's status` }
    : { phase: 'Ready', reason: 'Serving', message: serving };
}

export function restingStatus(host: HostRecord, node: Node | undefined, situation: Situation): HostStatus {
  if (host.spec.retired) {
    const how = host.status.uncleaned ? 'Removed by force, and its machine was not cleaned' : 'Deconfigured by hand';
    return { phase: 'Retired', reason: 'Retired', message: `${how}; "casement provision" brings it back` };
  }
  const warning = removalWarning([host], situation);
  if (host.status.target) return { ...memberStatus(host, node, situation), ...warning };
  return { phase: 'Pending', ...(warning ?? { reason: 'New', message: 'Waiting to be provisioned' }) };
}

/** A failure stays on show until it is retried, or until nothing is left to retry. */
function idleDecision(host: HostRecord, goal: Goal, snapshot: Snapshot): Decision {
  const failure = host.status.lastFailure;
  const removalAt = removalTime(host, snapshot);
  const retryAt = failure ? retryTime(host, failure.action, snapshot) : 0;
  if (retryAt > snapshot.now || causedHalt(host, goal)) {
    return { retryAt: Math.min(retryAt > snapshot.now ? retryAt : Infinity, removalAt ?? Infinity) };
  }
  const status = restingStatus(host, nodeOf(host, snapshot.nodes), snapshot);
  return { status: { ...status, lastFailure: undefined, workflow: undefined }, retryAt: removalAt };
}

function frozenDecision({ status }: HostRecord, { frozen: [problem] }: Snapshot): Decision {
  return status.phase === 'Pending' && problem ? { status: problem } : {};
}

/** These start beside another run, which yields to them if it is waiting. */
function overtakes(action: HostAction | undefined, { status }: HostRecord): boolean {
  if (action === 'reboot') return status.workflow?.type === HOST_WORKFLOWS.upgrade;
  return action === 'deconfigure' && status.workflow?.type !== HOST_WORKFLOWS.deconfigure;
}

/** For a host that is not Casement's to change, not yet or not any more. */
function leftAlone(host: HostRecord, snapshot: Snapshot): Decision | undefined {
  const isWmcos = !host.spec.id && !wantsRemoval(host, snapshot) && wmcoNodeOf(host, snapshot);
  const notice = hasLostItsMachine(host, snapshot) ? MACHINE_LEFT_ALONE : isWmcos && NOT_ADOPTED;
  return notice ? { status: { phase: 'Blocked', ...notice, lastFailure: undefined, workflow: undefined } } : undefined;
}

export function decide(host: HostRecord, snapshot: Snapshot): Decision {
  const { goal } = snapshot;
  const standstill = goal ? leftAlone(host, snapshot) : frozenDecision(host, snapshot);
  if (goal && !standstill) return decideRun(host, goal, snapshot);
  return standstill && !snapshot.busy.includes(host.name) ? standstill : {};
}

function decideRun(host: HostRecord, goal: Goal, snapshot: Snapshot): Decision {
  const isBusy = snapshot.busy.includes(host.name);
  const action = wantedAction(host, goal, snapshot);
  if (isBusy && !overtakes(action, host)) return {};
  if (!action) return idleDecision(host, goal, snapshot);
  const retryAt = retryTime(host, action, snapshot);
  return retryAt > snapshot.now ? { retryAt } : { start: action };
}

export const failedPhase = ({ reason }: Partial<Notice>) => (hasCategory(reason, 'blocked') ? 'Blocked' : 'Failed');

export function failedStatus(
  host: HostRecord,
  action: HostAction,
  failure: Notice,
  run: { inputs: string; now: number },
) {
  const previous = host.status.lastFailure;
  const count = previous?.action === action && previous.inputs === run.inputs ? previous.count + 1 : 1;
  const backoff = Math.min(FIRST_BACKOFF_MS * 2 ** (count - 1), LONGEST_BACKOFF_MS);
  const retryAt = failure.reason === CANCELLED ? undefined : new Date(run.now + backoff).toISOString();
  const since = previous?.since ?? new Date(run.now).toISOString();
  const lastFailure = { action, ...failure, count, since, inputs: run.inputs, retryAt };
  return { phase: failedPhase(failure), ...failure, lastFailure } satisfies HostStatus;
}
