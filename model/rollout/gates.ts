// What stands between a node and an outage. A refusal ends a run; an obstacle makes it wait.

import { isPaused, shareOf } from '../api/fleet.js';
import { displayName, type HostRecord } from '../api/host.js';
import { closedUntil } from '../api/maintenance.js';
import { isOnProbation, isUnverified, operationOf } from '../api/operation.js';
import { isDowngrade, skewOf, type Versions } from '../api/versions.js';
import { actionOfWorkflow } from '../contract/names.js';
import { OPERATIONS, SLOT_PURPOSES } from '../contract/operations.js';
import type { Notice, Run, SlotNeed } from '../contract/progress.js';
import { isReady, type Node } from '../kubernetes/objects.js';
import {
  hasSettings,
  isOutOfService,
  isUpToDate,
  nodeOf,
  targetOfHost,
  type FleetView,
  type Goal,
} from '../reconcile/fleet-config.js';
import { isRebuilt, lostRecords } from '../reconcile/records.js';
import { weakMemoize } from '../util/memoize.js';
import { listSome } from '../util/text.js';
import { failingProbation } from '../verification/probation.js';
import { firstHostObstacle, settingsObstacle, waitingFor } from './first-host.js';
import { isWayBack, wantsLastGood } from './rollback.js';
import { haltOf, isPastCanaries, isProvenOnNode, lastGoodOf, membersOf, rolloutOf, soakEnd } from './rollout.js';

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

/** The way back needs no consent. A halt, which another node may have caused, does not keep a node down. */
export function optionsFor(host: HostRecord, node: Node | undefined, goal: Goal, options: Options = {}): Options {
  if (!isWayBack(host, node, goal)) return options;
  return { ...options, allowDowngrade: true, ignoreHalt: !!options.ignoreHalt || !isReady(node) };
}

export const refusalFor = (host: HostRecord, node: Node | undefined, goal: Goal, options?: Options) =>
  refusalToAdvance(host.status, goal, optionsFor(host, node, goal, options));

export const mayGoBack = (host: HostRecord, node: Node | undefined, goal: Goal) =>
  isWayBack(host, node, goal) && !refusalFor(host, node, goal);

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

const downByThemselves = weakMemoize((view: FleetView) =>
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

/** It lost its Node in a rollout that is not finished, and its probation begins again once it is back. */
function isRejoining(host: HostRecord, goal: Goal): boolean {
  const lastGood = operationOf(host, 'Joining') && lastGoodOf(goal);
  return !!lastGood && host.status.previousTarget === targetOfHost(lastGood, host);
}

/** It is on probation, or holds a slot on its way to the wanted target. */
function isTrying(host: HostRecord, goal: Goal, view: FleetView): boolean {
  if (host.spec.held) return false;
  // On an earlier target too: the edit since may have left the bad part of it as it was.
  if (isOnProbation(host) || isRejoining(host, goal)) return true;
  if (isUpToDate(host, goal)) return view.slotHolders.includes(host.name);
  const action = actionOfWorkflow(host.status.workflow?.type);
  const mayUpgrade = action !== undefined && OPERATIONS[action].changesRevision;
  return (
    view.slotHolders.includes(host.name) &&
    (mayUpgrade || operationOf(host, 'Switching')?.target === targetOfHost(goal, host))
  );
}

/** A serving node whose record was lost may be on probation. That is known once its host has been inspected. */
const inDoubt = weakMemoize(({ fleet, hosts, nodes }: FleetView): HostRecord[] => {
  const names = new Set(hosts.map(({ status }) => status.nodeName));
  const unrecorded = nodes.filter(({ metadata }) => !names.has(metadata.name));
  const lost = fleet ? lostRecords(unrecorded, hosts, fleet.spec, () => '') : [];
  return [...hosts, ...lost].filter(
    (host) => isRebuilt(host) && !host.status.lastFailure && !host.spec.held && isReady(nodeOf(host, nodes)),
  );
});

const failingOf = weakMemoize(failingProbation);

/** The first node finishes its probation before a second starts, and none starts while one is failing its own. */
function probationObstacle(host: HostRecord, goal: Goal, view: FleetView): Notice | undefined {
  const isOther = ({ name }: HostRecord) => name !== host.name;
  const failing = failingOf(view).filter(isOther);
  if (failing.length > 0) {
    return { reason: 'ProbationFailing', message: `Not Ready on probation: ${listSome(failing.map(displayName))}` };
  }
  if (isProvenOnNode(goal, view) || isOutOfService(host, nodeOf(host, view.nodes))) return undefined;
  const first = view.hosts.find((one) => isOther(one) && isTrying(one, goal, view)) ?? inDoubt(view).find(isOther);
  return first && waitingFor(first);
}

function advanceObstacle({ options }: Need, host: HostRecord, goal: Goal, view: FleetView): Notice | undefined {
  // A restarted service must find the certificates that it is restarted for.
  const settings = hasSettings(host, goal) ? undefined : settingsObstacle(host, goal, view);
  if (settings || options.ignoreCanary) return settings;
  const canary = rolloutOf(goal).canaries?.includes(host.name) ? undefined : canaryObstacle(goal, view);
  return canary ?? probationObstacle(host, goal, view);
}

/** The first node of a rollout is the likeliest to fail its probation, and would then be out beside this one. */
function firstProbationObstacle({ options }: Need, host: HostRecord, goal: Goal, view: FleetView): Notice | undefined {
  if (options.ignoreCanary || isProvenOnNode(goal, view)) return undefined;
  const first = view.hosts.find((one) => one.name !== host.name && isOnProbation(one) && !one.status.lastFailure);
  return first && waitingFor(first);
}

function rolloutObstacle(need: Need, host: HostRecord, goal: Goal, view: FleetView): Notice | undefined {
  const isAdvance = need.purpose === 'advance';
  const isMended = isAdvance && wantsLastGood(goal) && !isReady(nodeOf(host, view.nodes));
  const health = need.options.ignoreUnhealthy || isMended ? undefined : healthObstacle(goal, view, host);
  return (isAdvance ? advanceObstacle : firstProbationObstacle)(need, host, goal, view) ?? health;
}

/** What a host waits for before it goes to a target that costs it no drain. */
export function turnObstacle(host: HostRecord, goal: Goal, view: FleetView): Notice | undefined {
  const node = nodeOf(host, view.nodes);
  // A node that is down has nothing to lose, and the change may be what mends it.
  if (!isReady(node) || isWayBack(host, node, goal)) return undefined;
  if (isProvenOnNode(goal, view)) return probationObstacle(host, goal, view);
  return firstHostObstacle(host, goal, view, {
    hasBegun: (other) => isOnProbation(other) && !other.spec.held,
    mayTry: (other) => !isUpToDate(other, goal) && !refusalToAdvance(other.status, goal),
  });
}

/**
 * What, apart from the number of slots, keeps a run waiting. A node that is down may always be mended, removed or sent
 * back, but not upgraded or restarted: when the whole fleet loses the API server for a minute, every node is down.
 */
export function obstacleTo(need: Need, host: HostRecord, view: FleetView): Notice | undefined {
  const { goal } = view;
  if (need.purpose === 'rollback') return undefined;
  if (!goal) return view.frozen[0];
  if (need.purpose === 'turn') return turnObstacle(host, goal, view);
  const node = nodeOf(host, view.nodes);
  const goesBack = need.purpose === 'advance' && isWayBack(host, node, goal);
  const schedule = scheduleObstacle(goal, view.now, goesBack ? { ...need.options, ignoreWindow: true } : need.options);
  if (!goesBack && SLOT_PURPOSES[need.purpose].followsRollout)
    return schedule ?? rolloutObstacle(need, host, goal, view);
  return isOutOfService(host, node) ? undefined : schedule;
}

/** Whether the run would take its node to a target that no node has proved. Only one such run may have a slot. */
export function wouldGoFirst({ purpose, options, host: name }: Run & SlotNeed, view: FleetView): boolean {
  const { goal } = view;
  if (!goal || purpose !== 'advance' || options.ignoreCanary || isProvenOnNode(goal, view)) return false;
  const host = view.hosts.find((one) => one.name === name);
  return !!host && !isWayBack(host, nodeOf(host, view.nodes), goal);
}

/** Whether a run that has its slot must leave its node as it is: the target has failed elsewhere, or is taken back. */
export function isCalledOff({ options }: Run, host: HostRecord, target: string, view: FleetView): boolean {
  const { goal } = view;
  if (!goal || isUnverified(host) || operationOf(host, 'RollingBack')) return false;
  if (target !== targetOfHost(goal, host)) return isUpToDate(host, goal);
  const node = nodeOf(host, view.nodes);
  if (refusalFor(host, node, goal, options)?.reason === 'RolloutHalted') return true;
  return (
    !options.ignoreCanary && !isWayBack(host, node, goal) && failingOf(view).some(({ name }) => name !== host.name)
  );
}
