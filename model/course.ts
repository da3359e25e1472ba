// Which target a run takes its host to. Only the rollout advances a host; all else keeps it on its last verified state.

import { targetOfFleet } from './desired.js';
import { CasementError } from './errors.js';
import { obstacleTo, refusalToAdvance, scheduleObstacle } from './gates.js';
import type { HostRecord } from './host.js';
import { isReady } from './kube-objects.js';
import { isJoining } from './node.js';
import type { Observation } from './observation.js';
import { isUnverified, mayLackCredentials, operationOf } from './operation.js';
import { planChanges, previewChanges, type Change } from './plan.js';
import type { Notice, Run } from './progress.js';
import { isProven, revisionForNewHost } from './rollout.js';
import { desiredOf, nodeOf, targetOfHost, type FleetView, type Goal } from './situation.js';
import { skewOf } from './versions.js';

export interface Course {
  /** The fingerprint of the desired state to go to. */
  target: string;
  purpose: 'join' | 'advance' | 'repair';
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

const resourceOf = ({ id }: Change) => id.slice(id.indexOf(' '));

/** A difference from the committed target is no drift if it is a live change that the wanted one has already made. */
function hasDrifted({ host, observed, goal }: Bearings): boolean {
  const committed = observed.manifest?.committed;
  const toWanted = previewChanges(desiredOf(goal, host), observed).map(resourceOf);
  return !!committed && planChanges(committed, observed).some((change) => toWanted.includes(resourceOf(change)));
}

function courseToJoin({ run, host, observed, goal, view }: Bearings): Course {
  const committed = observed.manifest?.committed;
  if (committed) {
    // A join has no way back, so it advances a host only once the state that it had has failed it too.
    const isFree = !refusalToAdvance(committed, goal, run.options) && !scheduleObstacle(goal, view.now, run.options);
    const mayAdvance = host.status.lastFailure?.action === 'provision' && isFree && isProven(goal, view);
    return { purpose: 'join', target: mayAdvance ? targetOfHost(goal, host) : committed.fingerprint };
  }
  const revision = revisionForNewHost(goal, view);
  const isWanted = targetOfFleet(revision) === targetOfFleet(goal);
  const refusal = isWanted ? refusalToAdvance({}, goal, run.options) : skewOf(revision.release, goal.serverVersion);
  if (refusal) throw new CasementError(refusal.reason, refusal.message);
  return { purpose: 'join', target: targetOfHost(revision, host) };
}

function courseOnward(bearings: Bearings): Course {
  const { run, host, observed, goal, view } = bearings;
  const wanted = targetOfHost(goal, host);
  const committed = observed.manifest?.committed;
  const repair = { purpose: 'repair', target: committed?.fingerprint ?? wanted } as const;
  if (!committed || committed.fingerprint === wanted || !['upgrade', 'provision'].includes(run.action)) return repair;
  const refusal = refusalToAdvance(committed, goal, run.options);
  if (refusal) return { ...repair, refusal };

  const advance = { purpose: 'advance', target: wanted } as const;
  if (
    operationOf(host, 'Switching')?.target === wanted ||
    !obstacleTo({ ...advance, options: run.options }, host, view)
  )
    return advance;
  // The wait may be long, and a node must not stay broken through it.
  return isUnverified(host) || hasDrifted(bearings) ? { ...repair, thenAdvance: true } : advance;
}

function mustJoin({ run, host, observed, view }: Bearings): boolean {
  const node = nodeOf(host, view.nodes);
  if (!observed.manifest?.committed || !node || isJoining(node)) return true;
  if (mayLackCredentials(host)) return true;
  return run.action === 'provision' && !isReady(node) && (run.byHand || host.status.lastFailure !== undefined);
}

export function chooseCourse(bearings: Bearings): Course {
  return mustJoin(bearings) ? courseToJoin(bearings) : courseOnward(bearings);
}
