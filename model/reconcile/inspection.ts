// What follows from an inspection of a host: what its record says now, whether it has drifted, and what its run does.

import { isDeepStrictEqual } from 'node:util';
import { hostSettings } from '../api/host-settings.js';
import type { HostRecord, HostStatus } from '../api/host.js';
import { isUnverified, mayLackCredentials } from '../api/operation.js';
import { NODE_MANAGER_SERVICE } from '../contract/names.js';
import { hostIdOf, type Observation } from '../desired-state/observation.js';
import { planChanges, previewChanges, type Change } from '../desired-state/plan.js';
import { summaryOf, type TargetSummary } from '../desired-state/resources.js';
import { changedMachineId } from '../identity/clones.js';
import { isReady, type Node } from '../kubernetes/objects.js';
import { isKeyChangeDue, isServiceSuperseded, mayApplySettings, settingsAreDue } from '../rollout/live-settings.js';
import { canRollBack } from '../rollout/preflight.js';
import { listSome } from '../util/text.js';
import { beginProbation } from '../verification/probation.js';
import { desiredOf, hasSettings, isUpToDate, nodeOf, type FleetView, type Goal } from './fleet-config.js';
import { chooseCourse, courseWithoutGoal, type Bearings, type Course } from './revision-decision.js';
import { KEY_CHANGE } from './ssh-keys.js';

/** The fields of the status that only repeat what the host says. */
function reportedFields(observed: Observation): HostStatus {
  return {
    machineId: changedMachineId(observed),
    hasNodeManagerService: observed.facts.services.some(({ name }) => name === NODE_MANAGER_SERVICE) || undefined,
    hasOldKey: observed.hasOldKey ? true : undefined,
  };
}

/** The host keeps its previous state until its probation ends, so a rebuilt record gets both back. */
function lostProbation(host: HostRecord, { manifest, facts }: Observation, goal: Goal, node?: Node): HostStatus {
  if (!manifest?.previous) return {};
  const { status } = host;
  const settings = hostSettings(goal.fleet.spec, host);
  return {
    ...(!status.previousTarget && { previousTarget: manifest.previous.fingerprint }),
    ...(!status.operation && { operation: beginProbation(settings, node, Date.parse(facts.now), Date.now()) }),
  };
}

/** Returns what to record. The host's manifest outranks its record, which may be rebuilt or come from a backup. */
export function inspectedStatus(host: HostRecord, observed: Observation, goal: Goal, node?: Node): HostStatus {
  const { fingerprint, release, kubernetesVersion, containerdVersion } = observed.manifest?.committed ?? {};
  return {
    target: mayLackCredentials(host) ? undefined : fingerprint,
    release,
    kubernetesVersion,
    containerdVersion,
    conflictsWith: undefined,
    movedFrom: undefined,
    ...reportedFields(observed),
    ...lostProbation(host, observed, goal, node),
  };
}

/**
 * True if the host is as its record says. One that is behind the wanted revision is judged by the one that it has.
 * `select` picks the differences from that revision that count.
 */
export function matchesRecord(
  host: HostRecord,
  observed: Observation,
  goal: Goal,
  select = (changes: Change[]) => changes,
): boolean {
  const committed = observed.manifest?.committed;
  if (!committed || committed.fingerprint !== host.status.target || hostIdOf(observed) !== host.spec.id) return false;
  const changes = isUpToDate(host, goal)
    ? previewChanges(desiredOf(goal, host), observed)
    : planChanges(committed, observed);
  const { machineId, hasNodeManagerService, hasOldKey } = host.status;
  const isRecorded = isDeepStrictEqual(reportedFields(observed), { machineId, hasNodeManagerService, hasOldKey });
  const settings = hasSettings(host, goal) ? previewChanges(goal.live, observed) : [];
  return isRecorded && select(changes).length + settings.length === 0;
}

export interface RunPlan {
  course: Course;
  /** A Node from before may still have pods, even if the host must join afresh. */
  hasNode: boolean;
  /** Its Node is not Ready. */
  isDown: boolean;
  committed: TargetSummary | null;
  /** What it goes back to if a change fails: the last state that has passed. */
  fallback?: TargetSummary;
  /** Its probation is not over, and comes before anything else. */
  isOnProbation: boolean;
  /** Set when the settings that need no restart are to be applied now. It names what differs, if anything does. */
  settings?: { changes?: string; isNew?: boolean };
  /** Nothing on it is half done, so the run may be left off while it stages. */
  mayYield?: boolean;
  /** It may have one from an earlier run. */
  hasSlot?: boolean;
}

function dueSettings({ run, host, observed, view }: Bearings): RunPlan['settings'] {
  const key = isKeyChangeDue(run, host, view) ? [KEY_CHANGE] : [];
  if (!view.goal || !mayApplySettings(run, host, view))
    return key.length > 0 ? { changes: KEY_CHANGE, isNew: true } : undefined;
  const changes = [...previewChanges(view.goal.live, observed).map(({ summary }) => summary), ...key];
  if (isServiceSuperseded(host, view)) changes.push(`remove service ${NODE_MANAGER_SERVICE}`);
  const isDue = settingsAreDue(run, host, view);
  if (changes.length > 0) return { changes: listSome(changes), isNew: isDue };
  return isDue ? {} : undefined;
}

/** Says what a run does with the host that it has just inspected. */
export function planRun(input: Bearings): RunPlan {
  const { host, observed, goal, view } = input;
  const node = nodeOf(host, view.nodes);
  const { committed, previous } = observed.manifest ?? {};
  const goesBack = canRollBack(host, node, goal);
  // The state that it is leaving is no place to return to.
  const fallback = goesBack ? undefined : (previous ?? committed);
  const course = chooseCourse(input);
  return {
    course,
    hasNode: node !== undefined,
    isDown: !isReady(node),
    committed: committed ? summaryOf(committed) : null,
    fallback: fallback ? summaryOf(fallback) : undefined,
    isOnProbation: !!previous && course.purpose !== 'rollback' && !isUnverified(host) && !goesBack,
    settings: dueSettings(input),
    mayYield: course.purpose === 'advance' && !isUnverified(host),
    hasSlot: view.slotHolders.includes(host.name),
  };
}

/** Plans a rollback from the host's manifest alone. Returns nothing if the host has no reason to go back. */
export function planRunWithoutGoal(host: HostRecord, observed: Observation, view: FleetView): RunPlan | undefined {
  const [course, node] = [courseWithoutGoal(host, observed), nodeOf(host, view.nodes)];
  const committed = observed.manifest?.committed;
  if (!course || !committed || !node) return undefined;
  return {
    course,
    hasNode: true,
    isDown: !isReady(node),
    committed: summaryOf(committed),
    isOnProbation: false,
    hasSlot: view.slotHolders.includes(host.name),
  };
}
