// Which target a run takes its host to. Only the rollout advances a host; all else keeps it on its last verified state.

import { displayName, type HostRecord } from '../api/host.js';
import { isOnProbation, isUnverified, mayLackCredentials, operationOf } from '../api/operation.js';
import { skewOf } from '../api/versions.js';
import { OPERATIONS } from '../contract/operations.js';
import type { Notice, Run, SlotNeed } from '../contract/progress.js';
import { targetOfFleet } from '../desired-state/desired.js';
import type { Observation } from '../desired-state/observation.js';
import { planChanges, previewChanges } from '../desired-state/plan.js';
import type { Target } from '../desired-state/resources.js';
import { conflictRefusal } from '../identity/conflicts.js';
import { isJoining } from '../kubernetes/node.js';
import { isReady } from '../kubernetes/objects.js';
import { canRollBack, preflightError, withRollbackOverrides } from '../rollout/preflight.js';
import { isRevisionAccepted, revisionForNewHost } from '../rollout/progress.js';
import { scheduleWaitReason } from '../rollout/schedule.js';
import { waitReason } from '../rollout/wait-reason.js';
import { CasementError } from '../util/errors.js';
import { probationFailureMessage } from '../verification/probation.js';
import { desiredOf, nodeOf, targetOfHost, type FleetView, type Goal } from './fleet-config.js';

export interface Course {
  /** The fingerprint of the desired state to go to. */
  target: string;
  purpose: 'join' | 'advance' | 'repair' | 'rollback';
  /** Why a node goes back. */
  cause?: string;
  /** The host is being mended first, and is to advance afterwards. */
  thenAdvance?: boolean;
  /** Why it stays behind the wanted revision. */
  refusal?: Notice;
}

export interface Bearings {
  run: Run;
  host: HostRecord;
  observed: Observation;
  goal: Goal;
  view: FleetView;
}

/** A difference from the committed target is no drift if it is a live change that the wanted one has already made. */
function hasDrifted({ host, observed, goal }: Bearings): boolean {
  const committed = observed.manifest?.committed;
  const toWanted = previewChanges(desiredOf(goal, host), observed).map(({ resource }) => resource);
  return !!committed && planChanges(committed, observed).some(({ resource }) => toWanted.includes(resource));
}

/** For a node that has failed its probation, also once it has begun to switch back. */
function courseBack({ host, observed, goal }: Bearings): Course | undefined {
  const target = observed.manifest?.previous?.fingerprint;
  const hasBegun = operationOf(host, 'Switching')?.target === target && target !== targetOfHost(goal, host);
  return target && (operationOf(host, 'RollingBack') ?? hasBegun) ? rollbackTo(target, host) : undefined;
}

function rollbackTo(target: string, host: HostRecord, otherCause = `${displayName(host)} failed.`): Course {
  const fault = operationOf(host, 'RollingBack')?.cause;
  const cause = fault ? probationFailureMessage(host, fault) : (host.status.halt?.message ?? otherCause);
  return { purpose: 'rollback', target, cause };
}

/** While the goal cannot be read, a node that has failed or is in mid-change goes to the last state that has passed. */
export function courseWithoutGoal(host: HostRecord, { manifest }: Observation): Course | undefined {
  const target = (manifest?.previous ?? manifest?.committed)?.fingerprint;
  if (!target || isOnProbation(host)) return undefined;
  return rollbackTo(
    target,
    host,
    `${displayName(host)} cannot finish its change, since the fleet's settings are faulty.`,
  );
}

/** A join has no way back, so it advances a host only once the state that it had has failed it too. */
function mayAdvanceInJoin(committed: Target, { run, host, goal, view }: Bearings): boolean {
  const node = nodeOf(host, view.nodes);
  if (node && !isReady(node) && canRollBack(host, node, goal)) return true;
  const isFree = !preflightError(committed, goal, run.options) && !scheduleWaitReason(goal, view.now, run.options);
  return host.status.lastFailure?.action === 'provision' && isFree && isRevisionAccepted(goal, view);
}

function courseToJoin(bearings: Bearings): Course {
  const { run, host, observed, goal, view } = bearings;
  const committed = observed.manifest?.committed;
  if (committed) {
    const target = mayAdvanceInJoin(committed, bearings) ? targetOfHost(goal, host) : committed.fingerprint;
    return { purpose: 'join', target };
  }
  const revision = revisionForNewHost(goal, view);
  const isWanted = targetOfFleet(revision) === targetOfFleet(goal);
  const refusal = isWanted ? preflightError({}, goal, run.options) : skewOf(revision.release, goal.serverVersion);
  if (refusal) throw new CasementError(refusal.reason, refusal.message);
  return { purpose: 'join', target: targetOfHost(revision, host) };
}

function refusalToLeave(committed: Target, { run, host, goal, view }: Bearings): Notice | undefined {
  return preflightError(committed, goal, withRollbackOverrides(host, nodeOf(host, view.nodes), goal, run.options));
}

/** The wait for an advance may be long, and a node must not stay broken through it. */
function needsRepairFirst(advance: SlotNeed, bearings: Bearings): boolean {
  const { run, host, view } = bearings;
  if (operationOf(host, 'Switching')?.target === advance.target) return false;
  if (!waitReason({ ...advance, options: run.options }, host, view)) return false;
  return isUnverified(host) || hasDrifted(bearings);
}

function courseOnward(bearings: Bearings): Course {
  const { run, host, observed, goal } = bearings;
  const wanted = targetOfHost(goal, host);
  const committed = observed.manifest?.committed;
  const repair = { purpose: 'repair', target: committed?.fingerprint ?? wanted } as const;
  if (!committed || !OPERATIONS[run.action].changesRevision) return repair;
  const isThere = committed.fingerprint === wanted;
  const refusal = (isThere ? undefined : refusalToLeave(committed, bearings)) ?? conflictRefusal(goal, observed);
  if (isThere || refusal) return { ...repair, refusal };

  const advance = { purpose: 'advance', target: wanted } as const;
  return needsRepairFirst(advance, bearings) ? { ...repair, thenAdvance: true } : advance;
}

function mustJoin({ run, host, observed, view }: Bearings): boolean {
  const node = nodeOf(host, view.nodes);
  if (!observed.manifest?.committed || !node || isJoining(node)) return true;
  if (mayLackCredentials(host)) return true;
  return (
    run.action === 'provision' &&
    !operationOf(host, 'RollingBack') &&
    !isReady(node) &&
    (run.byHand || host.status.lastFailure !== undefined)
  );
}

export function chooseCourse(bearings: Bearings): Course {
  return mustJoin(bearings) ? courseToJoin(bearings) : (courseBack(bearings) ?? courseOnward(bearings));
}
