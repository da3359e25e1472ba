// Turns the inspection of a host into its new status, a check for drift, and the plan of its run.

import { isDeepStrictEqual } from 'node:util';
import { hostSettings } from '../api/host-settings.js';
import { displayName, type HostRecord, type HostStatus } from '../api/host.js';
import { isOnProbation, isUnverified, mayLackCredentials } from '../api/operation.js';
import { NODE_MANAGER_SERVICE } from '../contract/names.js';
import { readHostId, type Observation } from '../desired-state/observation.js';
import { planChanges, previewChanges, type PlannedChange } from '../desired-state/plan.js';
import { summarizeTarget, type Target, type TargetSummary } from '../desired-state/resources.js';
import { changedMachineId } from '../identity/same-machine.js';
import { isReady, type Node } from '../kubernetes/objects.js';
import { isKeyChangeDue, isServiceSuperseded, mayApplySettings, settingsAreDue } from '../rollout/live-settings.js';
import { canRollBack } from '../rollout/preflight.js';
import { listSome } from '../util/text.js';
import { beginProbation } from '../verification/probation.js';
import type { DesiredConfig, FleetSnapshot } from './fleet-config.js';
import { buildDesiredState, findHostNode, hasSettings, isUpToDate } from './host-state.js';
import { decideRevision, rollbackTo, type DecisionInput, type RevisionDecision } from './revision-decision.js';
import { KEY_CHANGE } from './ssh-keys.js';

function reportedFields(observed: Observation): HostStatus {
  return {
    machineId: changedMachineId(observed),
    hasNodeManagerService: observed.facts.services.some(({ name }) => name === NODE_MANAGER_SERVICE) || undefined,
    hasOldKey: observed.hasOldKey ? true : undefined,
  };
}

/** Returns the fields of a host's status that name the revision that was last verified on it. */
export function verifiedStatus(target?: Target | null): HostStatus {
  const { fingerprint, release, kubernetesVersion, containerdVersion } = target ?? {};
  return { target: fingerprint, release, kubernetesVersion, containerdVersion };
}

/** Returns the status to store. The manifest wins over the record, which may have been rebuilt or restored. */
export function inspectedStatus(host: HostRecord, observed: Observation, { fleet }: DesiredConfig, node?: Node) {
  const { committed, previous } = observed.manifest ?? {};
  const status: HostStatus = {
    ...verifiedStatus(committed),
    ...(mayLackCredentials(host) && { target: undefined }),
    conflictsWith: undefined,
    movedFrom: undefined,
    ...reportedFields(observed),
  };
  // A host keeps its previous state until its probation has passed. A rebuilt record knows of neither.
  if (previous && !host.status.previousTarget) status.previousTarget = previous.fingerprint;
  if (previous && !host.status.operation)
    status.operation = beginProbation(hostSettings(fleet.spec, host), node, Date.parse(observed.facts.now), Date.now());
  return status;
}

/**
 * Whether the host is as its record says. A host that is out of date is compared with the revision that it has.
 * `select` picks the differences that count.
 */
export function matchesRecord(
  host: HostRecord,
  observed: Observation,
  desired: DesiredConfig,
  select = (changes: PlannedChange[]) => changes,
): boolean {
  const committed = observed.manifest?.committed;
  if (!committed || committed.fingerprint !== host.status.target || readHostId(observed) !== host.spec.id) return false;
  const changes = isUpToDate(host, desired)
    ? previewChanges(buildDesiredState(desired, host), observed)
    : planChanges(committed, observed);
  const { machineId, hasNodeManagerService, hasOldKey } = host.status;
  const isRecorded = isDeepStrictEqual(reportedFields(observed), { machineId, hasNodeManagerService, hasOldKey });
  const settings = hasSettings(host, desired) ? previewChanges(desired.live, observed) : [];
  return isRecorded && select(changes).length + settings.length === 0;
}

export interface RunPlan {
  decision: RevisionDecision;
  /** The host has a Node. That Node may still have pods, even if the host must join again. */
  hasNode: boolean;
  isDown: boolean;
  committed: TargetSummary | null;
  /** The state to roll back to if a change fails, which is the last one that passed. */
  fallback?: TargetSummary;
  /** The host's probation is not over. The run finishes it before anything else. */
  isOnProbation: boolean;
  /** Set when the live settings are to be applied now. `changes` names what differs, if anything does. */
  settings?: { changes?: string; isNew?: boolean };
  /** Nothing on the host is half done, so the run may be interrupted while it stages files. */
  mayYield?: boolean;
  /** The host already holds a slot, which an earlier run may have taken. */
  hasSlot?: boolean;
}

function dueSettings({ run, host, observed, snapshot }: DecisionInput): RunPlan['settings'] {
  const changes = isKeyChangeDue(run, host, snapshot) ? [KEY_CHANGE] : [];
  if (snapshot.desired && mayApplySettings(run, host, snapshot)) {
    changes.push(...previewChanges(snapshot.desired.live, observed).map(({ summary }) => summary));
    if (isServiceSuperseded(host, snapshot)) changes.push(`remove service ${NODE_MANAGER_SERVICE}`);
  }
  const isDue = settingsAreDue(run, host, snapshot);
  if (changes.length > 0) return { changes: listSome(changes), isNew: isDue };
  return isDue ? {} : undefined;
}

export function planRun(input: DecisionInput): RunPlan {
  const { host, observed, desired, snapshot } = input;
  const node = findHostNode(host, snapshot.nodes);
  const { committed, previous } = observed.manifest ?? {};
  const rollsBack = canRollBack(host, node, desired);
  // A host that is rolling back must not return to the state that it is leaving.
  const fallback = rollsBack ? undefined : (previous ?? committed);
  const decision = decideRevision(input);
  return {
    decision,
    hasNode: node !== undefined,
    isDown: !isReady(node),
    committed: committed ? summarizeTarget(committed) : null,
    fallback: fallback ? summarizeTarget(fallback) : undefined,
    isOnProbation: !!previous && decision.purpose !== 'rollback' && !isUnverified(host) && !rollsBack,
    settings: dueSettings(input),
    mayYield: decision.purpose === 'advance' && !isUnverified(host),
    hasSlot: snapshot.slotHolders.includes(host.name),
  };
}

/** Plans the rollback of a failed or half-changed node from its manifest, while the fleet's settings cannot be read. */
export function planRunWhileFrozen(host: HostRecord, { manifest }: Observation, snapshot: FleetSnapshot) {
  const node = findHostNode(host, snapshot.nodes);
  if (!manifest?.committed || !node || isOnProbation(host)) return undefined;
  const cause = `${displayName(host)} cannot finish its change, since the fleet's settings are faulty.`;
  return {
    decision: rollbackTo((manifest.previous ?? manifest.committed).fingerprint, host, cause),
    hasNode: true,
    isDown: !isReady(node),
    committed: summarizeTarget(manifest.committed),
    isOnProbation: false,
    hasSlot: snapshot.slotHolders.includes(host.name),
  } satisfies RunPlan;
}
