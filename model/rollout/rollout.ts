// How far the wanted revision has come. All of it is kept in the fleet's status, and so outlives Temporal.

import { milliseconds } from '../api/duration.js';
import { shareOf, type Canary, type FleetStatus, type Rollout } from '../api/fleet.js';
import { byName, type HostRecord } from '../api/host.js';
import { DEFAULT_NODE_SETTINGS, NodeSettingsSchema } from '../api/node-settings.js';
import { isUnverified, operationOf } from '../api/operation.js';
import { isDowngrade, newestOf } from '../api/versions.js';
import { targetOfFleet, type Revision } from '../desired-state/desired.js';
import { isCordoned } from '../kubernetes/node.js';
import { isReady } from '../kubernetes/objects.js';
import { hasLostItsMachine } from '../openshift/machines.js';
import { isWmcoNode } from '../openshift/wmco.js';
import { isUpToDate, nodeOf, targetOfHost, type FleetView, type Goal } from '../reconcile/fleet-config.js';
import { isUnlisted } from '../reconcile/removals.js';
import { hasError } from '../status/host-errors.js';
import { weakMemoize } from '../util/memoize.js';
import { askedOf, withHaltCarried } from './carried-halt.js';

export function haltOf(goal: Goal) {
  const { halt } = withHaltCarried(goal, goal.fleet.status);
  return halt?.target === targetOfFleet(goal) ? halt : undefined;
}

/** The record for the wanted target. Approvals are in it, so none carries over to another. */
export function rolloutOf(goal: Goal, status = goal.fleet.status): Rollout {
  const target = targetOfFleet(goal);
  if (status.rollout?.target === target) return status.rollout;
  const wasHalted = status.halt !== undefined && status.halt.target !== target;
  const { from, to } = status.rollout ?? {};
  const undoes = wasHalted && from !== undefined && !isDowngrade(from, goal.release);
  return {
    target,
    release: goal.release.name,
    from: wasHalted ? from : status.lastGood && newestOf([status.lastGood.release]),
    to: newestOf([goal.release]),
    downgradeFrom: undoes ? to : undefined,
  };
}

/** Whether nodes other than canaries may go to the wanted target. */
export function isPastCanaries(goal: Goal, status = goal.fleet.status): boolean {
  const rollout = rolloutOf(goal, status);
  return !goal.fleet.spec.rollout.canary || !!rollout.canaryPassed || status.lastGood?.target === rollout.target;
}

/** The hosts that a rollout is about: they have joined, and are not on their way out. */
export const membersOf = weakMemoize((view: FleetView): readonly HostRecord[] => {
  const isLeaving = (host: HostRecord) => isUnlisted(host, view.instances) || hasLostItsMachine(host, view);
  return view.hosts.filter((host) => host.status.target && !host.spec.retired && !isLeaving(host));
});

/** It has been verified on the wanted revision, and its probation is over. */
export const hasPassed = (host: HostRecord, goal: Goal) => isUpToDate(host, goal) && !host.status.operation;

/** A node that its operator has cordoned has had no pod, and so proves nothing. */
const hasPassingNode = weakMemoize(({ goal, hosts, nodes }: FleetView) =>
  hosts.some((host) => {
    const node = nodeOf(host, nodes);
    return goal && node && isReady(node) && !isCordoned(node) && hasPassed(host, goal);
  }),
);

/** Until then only one node at a time may be changed. */
export function isProvenOnNode(goal: Goal, view: FleetView): boolean {
  return hasPassingNode(view.goal === goal ? view : { ...view, goal });
}

/** A node has been verified on the wanted revision, and nothing speaks against it. */
export function isProven(goal: Goal, view: FleetView, status = goal.fleet.status): boolean {
  if (status.halt?.target === targetOfFleet(goal)) return false;
  if (status.lastGood?.target === targetOfFleet(goal)) return true;
  return isPastCanaries(goal, status) && membersOf(view).some((host) => hasPassed(host, goal));
}

/** Unset until a rollout has finished, and if its proxy's credentials have been lost. */
export function lastGoodOf({ fleet, keptCredentials }: Goal): Revision | undefined {
  if (!fleet.status.lastGood) return undefined;
  const { target, release, facts, settings = DEFAULT_NODE_SETTINGS } = fleet.status.lastGood;
  const { proxy } = settings;
  if (!proxy?.needsCredentials) return { release, facts, settings };
  const credentials = keptCredentials[target];
  return credentials && { release, facts, settings: { ...settings, proxy: { ...proxy, credentials } } };
}

/** A new host does not try out what no node has run yet, unless there is no node to try it on. */
export function revisionForNewHost(goal: Goal, view: FleetView): Revision {
  const lastGood = lastGoodOf(goal);
  return lastGood && membersOf(view).length > 0 && !isProven(goal, view) ? lastGood : goal;
}

export function soakEnd({ soakingSince }: Rollout, canary: Canary): number {
  return soakingSince ? Date.parse(soakingSince) + milliseconds(canary.soak) : Infinity;
}

export function matchesSelector({ selector }: Canary, host: HostRecord, { nodes }: FleetView): boolean {
  const labels = nodeOf(host, nodes)?.metadata.labels ?? {};
  return Object.entries(selector).every(([key, value]) => labels[key] === value);
}

/** Those that have begun stay canaries. One that cannot begin gives way to a healthy node. */
function chooseCanaries(canary: Canary, goal: Goal, view: FleetView, chosen: string[] = []): HostRecord[] {
  const rank = (host: HostRecord) => {
    if (isUpToDate(host, goal) || operationOf(host, 'Switching')?.target === targetOfHost(goal, host)) return 0;
    const isFit = isReady(nodeOf(host, view.nodes)) && !host.status.lastFailure && !host.spec.held;
    if (!isFit || hasError(host, view) || host.status.reason === 'DrainBlocked') return 3;
    return chosen.includes(host.name) ? 1 : 2;
  };
  return membersOf(view)
    .filter((host) => matchesSelector(canary, host, view))
    .sort((a, b) => rank(a) - rank(b) || byName(a, b))
    .slice(0, canary.count);
}

/** The soak starts again whenever a canary stops being Ready. */
function followCanaries(rollout: Rollout, canary: Canary, goal: Goal, view: FleetView): Rollout {
  const canaries = chooseCanaries(canary, goal, view, rollout.canaries);
  const areWell =
    canaries.length > 0 && canaries.every((host) => hasPassed(host, goal) && isReady(nodeOf(host, view.nodes)));
  const soakingSince = areWell ? (rollout.soakingSince ?? new Date(view.now).toISOString()) : undefined;
  const next = { ...rollout, canaries: canaries.map(({ name }) => name).sort(), soakingSince };
  const passed = soakEnd(next, canary) <= view.now && (!canary.approval || !!rollout.approved);
  return { ...next, canaryPassed: passed || undefined };
}

/** A dead host does not keep a rollout from counting as done. One that is down in its own turn does. */
function isComplete(goal: Goal, view: FleetView, status: FleetStatus): boolean {
  const members = membersOf(view);
  const behind = members.filter((host) => !hasPassed(host, goal));
  // What is wanted before the first host comes is all that there is to fall back on.
  if (members.length === 0) return view.hosts.every(({ spec }) => !spec.id) && !view.nodes.some(isWmcoNode);
  if (status.halt) return false;
  const isDead = (host: HostRecord) =>
    !isReady(nodeOf(host, view.nodes)) && !host.status.operation && !view.slotHolders.includes(host.name);
  // When the API server is lost for a minute every node seems dead, and that proves nothing.
  const areFew = behind.length <= shareOf(goal.fleet.spec.rollout.maxUnhealthy, members.length);
  const serves = members.some((host) => isUpToDate(host, goal) && isReady(nodeOf(host, view.nodes)));
  return behind.length === 0 || (serves && areFew && isProven(goal, view, status) && behind.every(isDead));
}

/** A fleet that was deleted and applied again has lost its status, but the host that failed remembers. */
function rememberedHalt({ hosts }: FleetView, target: string) {
  return hosts.find(({ status }) => status.halt?.target === target)?.status.halt;
}

/** Consent that outlasted its downgrade would let a restored backup bring another. */
function withoutSpentConsent(rollout: Rollout, goal: Goal, view: FleetView): Rollout {
  const isNeeded = view.hosts.some((host) => isUnverified(host) || isDowngrade(host.status, goal.release));
  return isNeeded ? rollout : { ...rollout, downgradeFrom: undefined };
}

export function advanceRollout(goal: Goal, view: FleetView, stored: FleetStatus): FleetStatus {
  const present = withHaltCarried(goal, stored);
  const { canary } = goal.fleet.spec.rollout;
  let rollout = withoutSpentConsent(rolloutOf(goal, present), goal, view);
  if (canary && !isPastCanaries(goal, present)) rollout = followCanaries(rollout, canary, goal, view);
  rollout = { ...rollout, asked: askedOf(goal) };
  const halt = present.rollout ? present.halt : (present.halt ?? rememberedHalt(view, rollout.target));
  const settingsHalt = present.settingsHalt?.target === goal.live.settings ? present.settingsHalt : undefined;
  const status = { ...present, rollout, settingsHalt, halt: halt?.target === rollout.target ? halt : undefined };
  const settings = NodeSettingsSchema.parse(goal.settings);
  const lastGood = { target: rollout.target, release: goal.release, facts: goal.facts, settings };
  return isComplete(goal, view, status) ? { ...status, lastGood } : status;
}
