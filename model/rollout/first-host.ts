// A change that needs no drain goes to one host first, and then to the rest side by side.

import { byName, displayName, type HostRecord } from '../api/host.js';
import { OPERATIONS } from '../contract/operations.js';
import type { Notice, Run } from '../contract/progress.js';
import { isReady } from '../kubernetes/objects.js';
import { hasSettings, nodeOf, type FleetView, type Goal } from '../reconcile/fleet-config.js';
import { isKeyDue } from '../reconcile/ssh-keys.js';
import { hasError } from '../status/host-errors.js';
import { weakMemoize } from '../util/memoize.js';
import { matchesSelector, membersOf } from './rollout.js';

interface Trial {
  /** Such a host stays the first even after it has failed, which is what spares the others. */
  hasBegun: (host: HostRecord) => boolean;
  mayTry: (host: HostRecord) => boolean;
}

export function waitingFor(first: HostRecord): Notice {
  return { reason: 'FirstHostFirst', message: `Waiting for ${displayName(first)} to try the change first` };
}

const sortedMembersOf = weakMemoize((view: FleetView) => membersOf(view).toSorted(byName));

/** For a change that no host has proved yet. A node that is down cannot prove it, and waits only for a healthy one. */
export function firstHostObstacle(host: HostRecord, goal: Goal, view: FleetView, trial: Trial): Notice | undefined {
  const serves = (one: HostRecord) => isReady(nodeOf(one, view.nodes));
  const { canary } = goal.fleet.spec.rollout;
  const rank = (one: HostRecord) => (canary && matchesSelector(canary, one, view) ? 0 : 1);
  const mayTry = (one: HostRecord) => serves(one) && trial.mayTry(one) && !one.spec.held && !hasError(one, view);
  const isFit = (one: HostRecord) => mayTry(one) && !one.status.lastFailure && !view.slotHolders.includes(one.name);
  const inOrder = sortedMembersOf(view).toSorted((a, b) => rank(a) - rank(b));
  const first = inOrder.find(trial.hasBegun) ?? inOrder.find(isFit) ?? (serves(host) && inOrder.find(mayTry));
  if (!first || first.name === host.name) return undefined;
  return waitingFor(first);
}

export const areSettingsProven = ({ fleet, live }: Goal) => fleet.status.lastGoodSettings === live.settings;

export function settingsHaltOf({ fleet, live }: Goal): Notice | undefined {
  const halt = fleet.status.settingsHalt;
  if (halt?.target !== live.settings) return undefined;
  const remedy = 'No other host gets them. Correct the settings, or run "casement rollout retry".';
  return { reason: 'SettingsHalted', message: `${halt.message} ${remedy}` };
}

export const isTryingSettings = ({ status }: HostRecord, { live }: Goal) => status.tryingSettings === live.settings;

/** When the API server has been lost for a minute every node seems down, and only one of them may take the risk. */
function allDownObstacle(host: HostRecord, goal: Goal, view: FleetView): Notice | undefined {
  const members = sortedMembersOf(view);
  if (!host.status.target || members.some((one) => isReady(nodeOf(one, view.nodes)))) return undefined;
  const candidates = members.filter((one) => !one.spec.held && !one.status.lastFailure);
  const first = candidates.find((one) => hasSettings(one, goal)) ?? candidates[0];
  return first && first.name !== host.name ? waitingFor(first) : undefined;
}

export function settingsObstacle(host: HostRecord, goal: Goal, view: FleetView): Notice | undefined {
  if (areSettingsProven(goal)) return undefined;
  const hasBegun = (one: HostRecord) => isTryingSettings(one, goal);
  const mayTry = (one: HostRecord) => !hasSettings(one, goal);
  return (
    settingsHaltOf(goal) ??
    firstHostObstacle(host, goal, view, { hasBegun, mayTry }) ??
    allDownObstacle(host, goal, view)
  );
}

/** Its node manager's pod is ready, so the Windows service that did that work can go. */
export function isServiceSuperseded({ status }: HostRecord, { managedNodes = [] }: FleetView): boolean {
  return !!status.hasNodeManagerService && managedNodes.includes(status.nodeName ?? '');
}

type Asker = Pick<Run, 'action' | 'byHand'> & Partial<Pick<Run, 'options'>>;

/** A drain needs no SSH, and nothing writes to a host that is on its way out. */
const mayWrite = ({ action }: Asker, { status }: HostRecord) => OPERATIONS[action].appliesSettings && !!status.target;

/** A person's upgrade does not wait for the first host. It passes a halt only when told to. */
export function mayApplyLayer(run: Asker, host: HostRecord, view: FleetView): boolean {
  const { goal } = view;
  if (!goal || !mayWrite(run, host)) return false;
  const goesFirst =
    run.byHand && OPERATIONS[run.action].changesRevision && (!settingsHaltOf(goal) || !!run.options?.ignoreHalt);
  return goesFirst || hasSettings(host, goal) || !settingsObstacle(host, goal, view);
}

/** A new SSH key does not wait for other settings, which may be halted. */
export const isKeyChangeDue = (run: Asker, host: HostRecord, view: FleetView) =>
  !!view.goal && mayWrite(run, host) && isKeyDue(host, view);

export function settingsAreDue(run: Asker, host: HostRecord, view: FleetView): boolean {
  const { goal } = view;
  if (!goal) return false;
  const differ = !hasSettings(host, goal) || !!host.status.tryingSettings || isServiceSuperseded(host, view);
  return (differ && mayApplyLayer(run, host, view)) || isKeyChangeDue(run, host, view);
}
