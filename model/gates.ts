// What stands between a node and an outage. A refusal ends a run; an obstacle makes it wait.

import { firstHostObstacle, settingsAreDue, settingsObstacle } from './first-host.js';
import { isPaused, shareOf } from './fleet.js';
import { fingerprint } from './hash.js';
import { displayName, type HostRecord } from './host.js';
import { isReady } from './kube-objects.js';
import { hasLostItsMachine } from './machines.js';
import { closedUntil } from './maintenance.js';
import { wantsReboot } from './node.js';
import { isUnverified, mayLackCredentials } from './operation.js';
import type { Notice, Run, SlotNeed } from './progress.js';
import { derived } from './remember.js';
import { wantsRemoval } from './removals.js';
import { haltOf, isPastCanaries, membersOf, rolloutOf, soakEnd } from './rollout.js';
import {
  hasSettings,
  isInMidChange,
  isOutOfService,
  isUpToDate,
  nodeOf,
  targetOfHost,
  type FleetView,
  type Goal,
} from './situation.js';
import { listSome } from './text.js';
import { isDowngrade, skewOf, type Versions } from './versions.js';

type Options = Run['options'];
type Need = Pick<Run, 'options'> & SlotNeed;

const timeOf = (ms: number) => new Date(ms).toISOString().replace(/\.\d+Z$/, 'Z');

/** Why a node with these versions may not go to the wanted revision at all. */
export function refusalToAdvance(from: Versions, goal: Goal, options: Options = {}): Notice | undefined {
  const skew = skewOf(goal.release, goal.serverVersion);
  if (skew) return skew;
  const halt = !options.ignoreHalt && haltOf(goal);
  if (halt) {
    const remedy = 'Name another release, or run "casement rollout retry".';
    return {
      reason: 'RolloutHalted',
      message: `The rollout is halted, because ${halt.host} failed: ${halt.message} ${remedy}`,
    };
  }
  const { downgradeFrom } = rolloutOf(goal);
  const consented = !!options.allowDowngrade || (downgradeFrom && !isDowngrade(from, downgradeFrom));
  if (consented || !isDowngrade(from, goal.release)) return undefined;
  const message = `Release ${goal.release.name} is older than what nodes run. "casement rollout approve" allows the downgrade.`;
  return { reason: 'DowngradeNeedsConsent', message };
}

export function scheduleObstacle(
  { fleet: { spec, status } }: Pick<Goal, 'fleet'>,
  now: number,
  options: Options = {},
): Notice | undefined {
  if (isPaused({ spec, status }) && !options.ignorePause) {
    const until = spec.rollout.paused ? 'rollout.paused is unset' : '"casement rollout resume"';
    return { reason: 'RolloutPaused', message: `The rollout is paused until ${until}` };
  }
  const opening = options.ignoreWindow ? undefined : closedUntil(spec.rollout, now);
  if (opening === undefined) return undefined;
  return { reason: 'OutsideWindow', message: `Waiting for the maintenance window that opens at ${timeOf(opening)}` };
}

/** What nodes other than the canaries wait for. */
export function canaryObstacle(goal: Goal, { hosts, now }: FleetView): Notice | undefined {
  const { canary } = goal.fleet.spec.rollout;
  if (!canary || isPastCanaries(goal)) return undefined;
  const rollout = rolloutOf(goal);
  if (rollout.canaries?.length === 0) return { reason: 'NoCanary', message: 'No node matches rollout.canary.selector' };
  const names = listSome(hosts.filter(({ name }) => rollout.canaries?.includes(name)).map(displayName));
  const end = soakEnd(rollout, canary);
  if (end === Infinity)
    return { reason: 'CanaryFirst', message: `Waiting for the canaries to be upgraded and Ready: ${names}` };
  if (end > now || !canary.approval || rollout.approved) {
    return { reason: 'CanarySoaking', message: `The canaries soak until ${timeOf(end)}: ${names}` };
  }
  return {
    reason: 'AwaitingApproval',
    message: `The canaries are well (${names}). "casement rollout approve" lets the rest follow`,
  };
}

const downByThemselves = derived((view: FleetView) =>
  membersOf(view).filter((host) => !isReady(nodeOf(host, view.nodes)) && !view.slotHolders.includes(host.name)),
);

/** A node does not count against itself, since the change may be what mends it. */
export function healthObstacle({ fleet }: Goal, view: FleetView, self?: HostRecord): Notice | undefined {
  const down = downByThemselves(view).filter(({ name }) => name !== self?.name);
  const { maxUnhealthy } = fleet.spec.rollout;
  if (down.length <= shareOf(maxUnhealthy, membersOf(view).length)) return undefined;
  const message = `More nodes are down than rollout.maxUnhealthy (${maxUnhealthy}) allows: ${listSome(down.map(displayName))}`;
  return { reason: 'FleetUnhealthy', message };
}

function rolloutObstacle({ purpose, options }: Need, host: HostRecord, goal: Goal, view: FleetView) {
  const isCanary = !!options.ignoreCanary || rolloutOf(goal).canaries?.includes(host.name);
  const canary = purpose === 'advance' && !isCanary ? canaryObstacle(goal, view) : undefined;
  // A restarted service must find the certificates that it is restarted for.
  const settings = purpose === 'advance' && !hasSettings(host, goal) ? settingsObstacle(host, goal, view) : undefined;
  return settings ?? canary ?? (options.ignoreUnhealthy ? undefined : healthObstacle(goal, view, host));
}

/** What a host waits for before it goes to a target that costs it no drain. */
export function turnObstacle(host: HostRecord, goal: Goal, view: FleetView): Notice | undefined {
  return firstHostObstacle(host, goal, view, {
    hasIt: (other) => isUpToDate(other, goal),
    mayTry: (other) => !refusalToAdvance(other.status, goal),
  });
}

/**
 * What, apart from the number of slots, keeps a run waiting. A node that is down may always be mended or removed, but
 * not upgraded or restarted: when the whole fleet loses the API server for a minute, every node is down.
 */
export function obstacleTo(need: Need, host: HostRecord, view: FleetView): Notice | undefined {
  const { goal } = view;
  if (!goal) return view.frozen[0];
  if (need.purpose === 'turn') return turnObstacle(host, goal, view);
  const schedule = scheduleObstacle(goal, view.now, need.options);
  if (['advance', 'reboot', 'replace'].includes(need.purpose))
    return schedule ?? rolloutObstacle(need, host, goal, view);
  return isOutOfService(host, nodeOf(host, view.nodes)) ? undefined : schedule;
}

/** The reconciler's reason for a run may go while the run waits. Once a run has touched its host, it goes on. */
export function isWithdrawn({ action, byHand }: Run, host: HostRecord, view: Omit<FleetView, 'hosts' | 'slotHolders'>) {
  if (view.machines && hasLostItsMachine(host, view)) return !byHand;
  if (action === 'deconfigure') return !mayLackCredentials(host) && !(view.goal && wantsRemoval(host, view));
  return action === 'reboot' && !byHand && !isUnverified(host) && !wantsReboot(nodeOf(host, view.nodes));
}

function isOutdated({ purpose, target, options }: Need, host: HostRecord, goal: Goal | undefined): boolean {
  if (!['advance', 'turn'].includes(purpose) || !goal) return false;
  return target !== targetOfHost(goal, host) || refusalToAdvance(host.status, goal, options) !== undefined;
}

/** Where a run that wants a slot stands. `seen` changes whenever it should look again. */
export function outlookOf(request: Run & SlotNeed, host: HostRecord, view: FleetView) {
  const node = nodeOf(host, view.nodes);
  const obstacle = isInMidChange(host, node) ? undefined : obstacleTo(request, host, view);
  const outlook = {
    hasNode: node !== undefined,
    // A node that only seems down must not be destroyed beside another.
    isDown: request.purpose !== 'replace' && isOutOfService(host, node),
    obstacle,
    outdated: isOutdated(request, host, view.goal) || (request.purpose === 'turn' && !obstacle),
    settingsDue: request.purpose !== 'join' && settingsAreDue(request, host, view),
    withdrawn: isWithdrawn(request, host, view),
  };
  return { ...outlook, seen: fingerprint(outlook) };
}
