// Decides what is next for a host, from the present state of the cluster alone.
// The reconciler asks `nextStep`. A run asks the functions at the end whether its work is still needed.

import type { HostRecord, HostStatus } from '../api/host.js';
import { isReplacing, isSuspect, isUnverified, mayLackCredentials, operationOf } from '../api/operation.js';
import { actionOfWorkflow, type HostAction } from '../contract/names.js';
import { OPERATIONS } from '../contract/operations.js';
import type { Notice, Run } from '../contract/progress.js';
import { lookUpReason } from '../contract/reasons/index.js';
import { wantsReboot } from '../kubernetes/node.js';
import { isReady, type Node } from '../kubernetes/objects.js';
import { hasLostItsMachine, MACHINE_LEFT_ALONE, needsReplacement } from '../openshift/machines.js';
import { NOT_ADOPTED, wmcoNodeOf } from '../openshift/wmco.js';
import { settingsAreDue } from '../rollout/live-settings.js';
import { canRollBack, hostPreflightError } from '../rollout/preflight.js';
import { mayRollBackDespite } from '../rollout/rollback.js';
import { restingStatus } from '../status/resting-status.js';
import { causedHalt, retryTime } from './failures.js';
import {
  hasJoined,
  hasLooseEnds,
  hasSettings,
  isUpToDate,
  nodeOf,
  type FleetView,
  type Goal,
  type Situation,
  type Snapshot,
} from './fleet-config.js';
import { isUnlisted, removalTime, wantsRemoval } from './removals.js';

/** `status` replaces what the host shows. `until` is when the passing of time alone may change the answer. */
export type NextStep =
  | { do: 'start'; action: HostAction }
  | { do: 'audit'; status?: HostStatus }
  | { do: 'wait'; status?: HostStatus; until?: number };

const NO_RUN = { lastFailure: undefined, workflow: undefined };

export function nextStep(host: HostRecord, snapshot: Snapshot, isAuditDue = false): NextStep {
  const { goal } = snapshot;
  const isBusy = snapshot.busy.includes(host.name);
  const notOurs = goal && whyNotManaged(host, snapshot);
  const action = goal && !notOurs ? neededAction(host, goal, snapshot) : undefined;

  if (isBusy && !startsBesideOpenRun(action, host)) return { do: 'wait' };
  if (!goal) return stepWhileFrozen(host, snapshot);
  if (notOurs) return { do: 'wait', status: { phase: 'Blocked', ...notOurs, ...NO_RUN } };
  if (!action) return rest(host, goal, snapshot, isAuditDue);
  return startAfterBackoff(host, action, snapshot);
}

function startAfterBackoff(host: HostRecord, action: HostAction, snapshot: Snapshot): NextStep {
  const until = retryTime(host, action, snapshot);
  return until > snapshot.now ? { do: 'wait', until } : { do: 'start', action };
}

/** Says why a host is not Casement's to change: its Machine is going, or WMCO built it and it is not adopted. */
function whyNotManaged(host: HostRecord, view: FleetView): Notice | undefined {
  if (hasLostItsMachine(host, view)) return MACHINE_LEFT_ALONE;
  return !host.spec.id && !wantsRemoval(host, view) && wmcoNodeOf(host, view) ? NOT_ADOPTED : undefined;
}

/** What is to become of the host, whatever state it is in. */
function lifecycle(host: HostRecord, situation: Situation): 'deconfigure' | 'replace' | 'leaveAlone' | 'serve' {
  if (wantsRemoval(host, situation)) return 'deconfigure';
  if (isReplacing(host)) return 'replace';
  return host.spec.retired || host.spec.held || hasLostItsMachine(host, situation) ? 'leaveAlone' : 'serve';
}

/** Returns the operation that the host needs. The first rule that applies wins. */
function neededAction(host: HostRecord, goal: Goal, snapshot: Snapshot): HostAction | undefined {
  const wanted = lifecycle(host, snapshot);
  if (wanted === 'leaveAlone') return undefined;
  if (wanted !== 'serve') return wanted;
  if (needsReplacement(host, snapshot, snapshot.keyChangedAt)) return 'replace';

  const node = nodeOf(host, snapshot.nodes);
  if (hasJoined(host, node) && !needsBootstrap(host, node)) return actionForNode(host, node, goal, snapshot);
  return isUnlisted(host, snapshot.instances) ? undefined : 'provision';
}

function actionForNode(host: HostRecord, node: Node, goal: Goal, view: FleetView): HostAction | undefined {
  if (operationOf(host, 'Restarting')) return 'reboot';
  // A host that waits for its removal gets no new change, but it finishes or undoes one that it has begun.
  if (isUnlisted(host, view.instances)) {
    const endsTrial = !!host.status.tryingSettings && settingsAreDue({ action: 'upgrade', byHand: false }, host, view);
    return endsTrial || hasUnfinishedWork(host, node, view) ? 'upgrade' : undefined;
  }
  if (isRebootDue(host, node, goal)) return 'reboot';
  return needsUpgrade(host, node, goal, view) ? 'upgrade' : undefined;
}

/** Restarting its kubelet has not brought the node back, which is how lost or expired credentials look. */
function needsBootstrap(host: HostRecord, node: Node): boolean {
  const failure = host.status.lastFailure;
  if (!failure || isReady(node) || isSuspect(host)) return false;
  return failure.action === 'provision' || !!lookUpReason(failure.reason).isKubeletDown;
}

/** A restart may have to wait for a window, so a change that is under way, and a rollback, come first. */
function isRebootDue(host: HostRecord, node: Node | undefined, goal: Goal | undefined): boolean {
  if (!wantsReboot(node) || operationOf(host, 'Switching') || isSuspect(host)) return false;
  return !goal || isReady(node) || !canRollBack(host, node, goal);
}

const hasUnfinishedWork = (host: HostRecord, node: Node, { slotHolders }: FleetView) =>
  hasLooseEnds(host, node) || slotHolders.includes(host.name);

/** An upgrade also repairs, applies new settings, and finishes what another run has left. */
function needsUpgrade(host: HostRecord, node: Node, goal: Goal, view: FleetView): boolean {
  if (hasUnfinishedWork(host, node, view)) return true;
  if (settingsAreDue({ action: 'upgrade', byHand: false }, host, view)) return true;
  const failure = host.status.lastFailure;
  if (failure && OPERATIONS[failure.action].changesRevision && !causedHalt(host, goal)) return true;
  return !isUpToDate(host, goal) && !hostPreflightError(host, node, goal);
}

/** A removal or a restart starts while another run is open, and that run yields to it if it is waiting. */
function startsBesideOpenRun(action: HostAction | undefined, { status }: HostRecord): boolean {
  const open = actionOfWorkflow(status.workflow?.type);
  return (action === 'deconfigure' && open !== action) || (action === 'reboot' && open === 'upgrade');
}

/** Only a probation and a rollback go on. A host that has not begun to join shows what is wrong with the fleet. */
function stepWhileFrozen(host: HostRecord, snapshot: Snapshot): NextStep {
  const { frozen, nodes } = snapshot;
  const serves = lifecycle(host, snapshot) === 'serve' && hasJoined(host, nodeOf(host, nodes));
  if (serves && mayRollBackDespite(host, frozen)) return startAfterBackoff(host, 'upgrade', snapshot);
  return { do: 'wait', status: host.status.phase === 'Pending' ? frozen[0] : undefined };
}

/** For a host that needs no run. Its failure stays on show until its backoff, or the halt that it caused, is over. */
function rest(host: HostRecord, goal: Goal, snapshot: Snapshot, isAuditDue: boolean): NextStep {
  const failure = host.status.lastFailure;
  const retryAt = failure ? retryTime(host, failure.action, snapshot) : 0;
  const removalAt = removalTime(host, snapshot);
  if (retryAt > snapshot.now) return { do: 'wait', until: Math.min(retryAt, removalAt ?? Infinity) };
  const node = nodeOf(host, snapshot.nodes);
  const status = causedHalt(host, goal) ? undefined : { ...restingStatus(host, node, snapshot), ...NO_RUN };
  return isAuditDue ? { do: 'audit', status } : { do: 'wait', status, until: removalAt };
}

/** True if the cluster shows nothing for an upgrade to do. Unless the host has drifted, the run then takes no lock. */
export function isAtRest({ byHand }: Run, host: HostRecord, view: FleetView): boolean {
  const { goal } = view;
  const node = nodeOf(host, view.nodes);
  if (!goal || !hasJoined(host, node) || needsUpgrade(host, node, goal, view) || !hasSettings(host, goal)) return false;
  if (isUpToDate(host, goal)) return !host.status.lastFailure;
  // The rollout keeps the host behind. A person's run goes on, to override that or to say why.
  return !byHand && (!host.status.lastFailure || causedHalt(host, goal));
}

/** True if the reconciler may still have a run of this kind. It is asked when the run has waited for the host's lock. */
export function isStillWanted(action: HostAction, host: HostRecord, situation: Situation): boolean {
  const wanted = lifecycle(host, situation);
  const fits = wanted === 'serve' ? action !== 'deconfigure' : action === wanted;
  return fits && retryTime(host, action, situation) <= situation.now;
}

/** True if what asked for the run has been taken back while it waited. A run that has touched its host goes on. */
export function isWithdrawn({ action, byHand }: Run, host: HostRecord, view: Omit<FleetView, 'hosts' | 'slotHolders'>) {
  if (view.machines && hasLostItsMachine(host, view)) return !byHand;
  if (action === 'deconfigure') return !mayLackCredentials(host) && !(view.goal && wantsRemoval(host, view));
  if (action !== 'reboot' || byHand || isUnverified(host)) return false;
  return !isRebootDue(host, nodeOf(host, view.nodes), view.goal);
}
