// How far the rollout has come. All of it is kept in the fleet's status, so it does not depend on Temporal's history.

import { shareOf, type FleetStatus, type Rollout } from '../api/fleet.js';
import type { HostRecord } from '../api/host.js';
import { NodeSettingsSchema } from '../api/node-settings.js';
import { isUnverified } from '../api/operation.js';
import { isDowngrade } from '../api/versions.js';
import { targetOfFleet } from '../desired-state/desired.js';
import type { Revision } from '../desired-state/revision.js';
import { isReady } from '../kubernetes/objects.js';
import { isWmcoNode } from '../openshift/wmco.js';
import { isUpToDate, nodeOf, type FleetView, type Goal } from '../reconcile/fleet-config.js';
import { isPastCanaries, updateCanaries } from './canaries.js';
import { specFingerprint, withHaltCarried } from './halt.js';
import { currentRollout, hasPassed, lastGoodRevision, rolloutMembers } from './rollout.js';

/** Whether the wanted revision may go to any host: it is not halted, and a node and the canaries have passed on it. */
export function isRevisionAccepted(goal: Goal, view: FleetView, status = goal.fleet.status): boolean {
  if (status.halt?.target === targetOfFleet(goal)) return false;
  if (status.lastGood?.target === targetOfFleet(goal)) return true;
  return isPastCanaries(goal, status) && rolloutMembers(view).some((host) => hasPassed(host, goal));
}

/** Returns the last good revision until the wanted one is accepted, unless the fleet has no node to try that on. */
export function revisionForNewHost(goal: Goal, view: FleetView): Revision {
  const lastGood = lastGoodRevision(goal);
  return lastGood && rolloutMembers(view).length > 0 && !isRevisionAccepted(goal, view) ? lastGood : goal;
}

/** Whether every host has passed, apart from a few dead ones. A node that is down for its upgrade is not dead. */
function isComplete(goal: Goal, view: FleetView, status: FleetStatus): boolean {
  const members = rolloutMembers(view);
  const behind = members.filter((host) => !hasPassed(host, goal));
  // Before the first host joins, the wanted revision is the only one to fall back on.
  if (members.length === 0) return view.hosts.every(({ spec }) => !spec.id) && !view.nodes.some(isWmcoNode);
  if (status.halt) return false;
  const isDead = (host: HostRecord) =>
    !isReady(nodeOf(host, view.nodes)) && !host.status.operation && !view.slotHolders.includes(host.name);
  // Every node seems dead after the API server has been away for a minute, so their number is limited.
  const areFew = behind.length <= shareOf(goal.fleet.spec.rollout.maxUnhealthy, members.length);
  const serves = members.some((host) => isUpToDate(host, goal) && isReady(nodeOf(host, view.nodes)));
  return behind.length === 0 || (serves && areFew && isRevisionAccepted(goal, view, status) && behind.every(isDead));
}

/** Returns the failed host's copy of a halt, for a fleet that was deleted and applied again and so lost its status. */
function haltKeptByHost({ hosts }: FleetView, target: string) {
  return hosts.find(({ status }) => status.halt?.target === target)?.status.halt;
}

/** Drops the consent to a downgrade once no host needs it, so that a restored backup cannot start another. */
function withoutUsedConsent(rollout: Rollout, goal: Goal, view: FleetView): Rollout {
  const isNeeded = view.hosts.some((host) => isUnverified(host) || isDowngrade(host.status, goal.release));
  return isNeeded ? rollout : { ...rollout, downgradeFrom: undefined };
}

/** Brings the rollout's part of the fleet's status up to date: its record, the halts and the last good revision. */
export function advanceRollout(goal: Goal, view: FleetView, stored: FleetStatus): FleetStatus {
  const present = withHaltCarried(goal, stored);
  const { canary } = goal.fleet.spec.rollout;
  let rollout = withoutUsedConsent(currentRollout(goal, present), goal, view);
  if (canary && !isPastCanaries(goal, present)) rollout = updateCanaries(rollout, canary, goal, view);
  rollout = { ...rollout, asked: specFingerprint(goal) };
  const halt = present.rollout ? present.halt : (present.halt ?? haltKeptByHost(view, rollout.target));
  const settingsHalt = present.settingsHalt?.target === goal.live.settings ? present.settingsHalt : undefined;
  const status = { ...present, rollout, settingsHalt, halt: halt?.target === rollout.target ? halt : undefined };
  const settings = NodeSettingsSchema.parse(goal.settings);
  const lastGood = { target: rollout.target, release: goal.release, facts: goal.facts, settings };
  return isComplete(goal, view, status) ? { ...status, lastGood } : status;
}
