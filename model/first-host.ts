// A change that needs no drain goes to one host first, and then to the rest side by side.

import { byName, displayName, type HostRecord } from './host.js';
import { isReady } from './kube-objects.js';
import type { Notice, Run } from './progress.js';
import { derived } from './remember.js';
import { matchesSelector, membersOf } from './rollout.js';
import { hasSettings, nodeOf, type FleetView, type Goal } from './situation.js';
import { isKeyDue } from './ssh-keys.js';

interface Trial {
  hasIt: (host: HostRecord) => boolean;
  /** Such a host stays the first even after it has failed, which is what spares the others. */
  hasBegun?: (host: HostRecord) => boolean;
  mayTry?: (host: HostRecord) => boolean;
}

const sortedMembersOf = derived((view: FleetView) => membersOf(view).toSorted(byName));

export function firstHostObstacle(host: HostRecord, goal: Goal, view: FleetView, trial: Trial): Notice | undefined {
  const { hasIt, hasBegun = () => false, mayTry = () => true } = trial;
  const serves = (one: HostRecord) => isReady(nodeOf(one, view.nodes));
  const members = membersOf(view);
  // A node that is down has nothing to lose, and the change may be what mends it.
  if (!serves(host) || members.some((one) => hasIt(one) && serves(one))) return undefined;
  const { canary } = goal.fleet.spec.rollout;
  const rank = (one: HostRecord) => (canary && matchesSelector(canary, one, view) ? 0 : 1);
  const isFit = (one: HostRecord) =>
    serves(one) && mayTry(one) && !one.spec.held && !one.status.lastFailure && !view.slotHolders.includes(one.name);
  const inOrder = sortedMembersOf(view).toSorted((a, b) => rank(a) - rank(b));
  const first = inOrder.find(hasBegun) ?? inOrder.find(isFit) ?? inOrder.find((one) => serves(one) && !one.spec.held);
  if (!first || first.name === host.name) return undefined;
  return { reason: 'FirstHostFirst', message: `Waiting for ${displayName(first)} to try the change first` };
}

export function settingsObstacle(host: HostRecord, goal: Goal, view: FleetView): Notice | undefined {
  return firstHostObstacle(host, goal, view, {
    hasIt: (one) => hasSettings(one, goal),
    hasBegun: ({ status }) => status.tryingSettings === goal.live.settings,
  });
}

/** Its node manager's pod is ready, so the Windows service that did that work can go. */
export function isServiceSuperseded({ status }: HostRecord, { managedNodes = [] }: FleetView): boolean {
  return !!status.hasNodeManagerService && managedNodes.includes(status.nodeName ?? '');
}

/** A drain needs no SSH, and nothing writes to a host that is on its way out. A person's upgrade does not wait. */
export function mayApplySettings(
  { action, byHand }: Pick<Run, 'action' | 'byHand'>,
  host: HostRecord,
  view: FleetView,
) {
  if (!view.goal || !['upgrade', 'provision', 'reboot'].includes(action) || !host.status.target) return false;
  return (byHand && action !== 'reboot') || hasSettings(host, view.goal) || !settingsObstacle(host, view.goal, view);
}

export function settingsAreDue(run: Pick<Run, 'action' | 'byHand'>, host: HostRecord, view: FleetView): boolean {
  const differ =
    !!view.goal && (!hasSettings(host, view.goal) || isServiceSuperseded(host, view) || isKeyDue(host, view));
  return differ && mayApplySettings(run, host, view);
}
