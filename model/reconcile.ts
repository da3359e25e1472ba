// Decides, from the present state alone, what each host needs next.

import { fleetTarget } from './desired.js';
import type { FleetStatus, Problem } from './fleet.js';
import { displayName, type HostRecord, type HostStatus } from './host.js';
import { isReady, type Node } from './kube-objects.js';
import { INSTANCES_CONFIG_MAP, type HostAction } from './names.js';
import { belongsTo, isCordoned } from './node.js';
import { CANCELLED, type Notice } from './progress.js';
import {
  haltNotice,
  haltOf,
  hasJoined,
  inputsOf,
  isUnlisted,
  isUpToDate,
  needsUpgrade,
  wantsRemoval,
  type Goal,
  type Situation,
} from './situation.js';
import { listSome } from './text.js';

const FIRST_BACKOFF_MS = 30_000;
const LONGEST_BACKOFF_MS = 30 * 60_000;

/** Failures after which the host is as it was, and something else must give way. */
const BLOCKING = [CANCELLED, 'DrainBlocked', 'DuplicateHost', 'NodeNameTaken'];

export interface Snapshot extends Situation {
  hosts: HostRecord[];
  nodes: Node[];
  /** Hosts whose recorded workflow is still open. */
  busy: string[];
  slotHolders: string[];
  now: number;
}

export interface Decision {
  start?: HostAction;
  /** When a failed run may be tried again. */
  retryAt?: number;
  /** For a host on which no run is open or due. */
  status?: HostStatus;
}

export function nodeOf(host: HostRecord, nodes: Node[]): Node | undefined {
  return nodes.find((node) => node.metadata.name === host.status.nodeName && belongsTo(node, host));
}

/** A new entry may be an unlisted host under another address, so it gets one try before anything is removed. */
function awaitsIdentification(snapshot: Snapshot): boolean {
  return snapshot.hosts.some((host) => {
    if (host.spec.id || host.spec.retired || host.spec.source !== 'byoh' || isUnlisted(host, snapshot.instances))
      return false;
    const failure = host.status.lastFailure;
    return !failure || (failure.retryAt !== undefined && failure.inputs !== inputsOf(host, snapshot));
  });
}

function wantedAction(host: HostRecord, goal: Goal, snapshot: Snapshot): HostAction | undefined {
  if (wantsRemoval(host, snapshot.instances)) return 'deconfigure';
  if (host.spec.retired) return undefined;
  const node = nodeOf(host, snapshot.nodes);
  if (!hasJoined(host, node)) return 'provision';
  const outOfService = !!host.status.unverified || snapshot.slotHolders.includes(host.name);
  if (haltOf(goal) && !outOfService && !host.status.workflow) return undefined;
  return outOfService || needsUpgrade(host, node, goal) ? 'upgrade' : undefined;
}

/** A cancelled host waits for its operator, unless it is to be removed and removal is not what was cancelled. */
function retryTime(host: HostRecord, action: HostAction, snapshot: Snapshot): number {
  const failure = host.status.lastFailure;
  if (!failure) return 0;
  if (!failure.retryAt) return action === 'deconfigure' && failure.action !== action ? 0 : Infinity;
  return failure.action === action && failure.inputs === inputsOf(host, snapshot) ? Date.parse(failure.retryAt) : 0;
}

export function restingStatus(host: HostRecord, node: Node | undefined, goal?: Goal): HostStatus {
  const rest = (reason: string, message: string): HostStatus => ({ phase: 'Ready', reason, message });
  if (host.spec.retired) {
    return {
      phase: 'Retired',
      reason: 'Retired',
      message: 'Deconfigured by hand; "casement provision" brings it back',
    };
  }
  if (!node || !host.status.target) return { phase: 'Pending', reason: 'New', message: 'Waiting to be provisioned' };
  if (!isReady(node)) return rest('NodeNotReady', 'The host is configured, but its Node is not Ready');
  if (isCordoned(node)) return rest('Cordoned', 'Cordoned by an operator; "casement uncordon" returns it to service');
  if (goal && haltOf(goal) && !isUpToDate(host, goal)) return rest('RolloutHalted', 'Serving; the rollout is halted');
  return rest('Serving', `Serving on release ${host.status.release ?? ''}`);
}

/** A failure stays on show until it is retried, or until nothing is left to retry. */
function idleDecision(host: HostRecord, goal: Goal, snapshot: Snapshot): Decision {
  const failure = host.status.lastFailure;
  if (failure) {
    const retryAt = retryTime(host, failure.action, snapshot);
    if (retryAt > snapshot.now) return { retryAt };
    if (haltOf(goal) && failure.action === 'upgrade') return {};
  }
  return { status: { ...restingStatus(host, nodeOf(host, snapshot.nodes), goal), lastFailure: undefined } };
}

function frozenDecision({ status }: HostRecord, [problem]: Problem[]): Decision {
  return status.phase === 'Pending' && problem ? { status: problem } : {};
}

export function decide(host: HostRecord, snapshot: Snapshot): Decision {
  const { goal } = snapshot;
  const isBusy = snapshot.busy.includes(host.name);
  if (!goal) return isBusy ? {} : frozenDecision(host, snapshot.frozen);
  const action = wantedAction(host, goal, snapshot);
  if (isBusy && !overtakes(action, host)) return {};
  if (!action) return idleDecision(host, goal, snapshot);
  if (action === 'deconfigure' && host.spec.id && !host.spec.retired && awaitsIdentification(snapshot)) return {};
  const retryAt = retryTime(host, action, snapshot);
  return retryAt > snapshot.now ? { retryAt } : { start: action };
}

/** A removal starts beside another run, which then yields to it. */
function overtakes(action: HostAction | undefined, { status }: HostRecord): boolean {
  return action === 'deconfigure' && status.workflow?.type !== 'deconfigureNode';
}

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
  const phase = BLOCKING.includes(failure.reason) ? 'Blocked' : 'Failed';
  return { phase, ...failure, lastFailure: { action, count, inputs: run.inputs, retryAt } } satisfies HostStatus;
}

export function problemsOf({ frozen, instances, hosts }: Situation & { hosts: HostRecord[] }): Problem[] {
  const missing = {
    reason: 'InstancesMissing',
    message: `ConfigMap ${INSTANCES_CONFIG_MAP} is missing, so no host is removed. To remove all, apply it with no entries.`,
  };
  const orphaned = !instances && hosts.some(({ spec }) => spec.source === 'byoh');
  return [...frozen, ...(orphaned ? [missing] : []), ...(instances?.problems ?? [])];
}

function headline(snapshot: Snapshot, members: HostRecord[], upToDate: number): Notice {
  const { goal } = snapshot;
  const halt = goal && haltOf(goal);
  const [problem] = problemsOf(snapshot);
  const failed = members.filter(({ status }) => status.lastFailure).map(displayName);
  if (halt) return haltNotice(halt);
  if (problem) return { reason: problem.reason, message: problem.message };
  if (failed.length > 0) return { reason: 'HostsNeedAttention', message: `See ${listSome(failed)}` };
  if (upToDate === members.length) return { reason: 'Converged', message: 'Every host is up to date' };
  if (goal?.fleet.spec.rollout.paused) return { reason: 'RolloutPaused', message: 'The rollout is paused' };
  return { reason: 'Progressing', message: `${upToDate} of ${members.length} hosts are up to date` };
}

/** Takes the status as it is now, since a run may have set a halt after the snapshot. */
export function fleetStatusOf(snapshot: Snapshot, present: FleetStatus): FleetStatus {
  const { goal, nodes } = snapshot;
  const members = snapshot.hosts.filter(({ spec }) => !spec.retired);
  const upToDate = goal ? members.filter((host) => isUpToDate(host, goal)).length : (present.upToDate ?? 0);
  const seenHalt = goal?.fleet.status.halt?.target;
  const outdated = goal && present.halt?.target === seenHalt && seenHalt !== fleetTarget(goal.facts, goal.release);
  const problems = problemsOf(snapshot);
  return {
    hosts: members.length,
    ready: members.filter((host) => isReady(nodeOf(host, nodes))).length,
    upToDate,
    ...headline(snapshot, members, upToDate),
    problems: problems.length > 0 ? problems : undefined,
    halt: outdated ? undefined : present.halt,
  };
}
