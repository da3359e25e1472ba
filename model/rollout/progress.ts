// How far the rollout has come. All of it is kept in the fleet's status, so it does not depend on Temporal's history.

import { resolveShare, type FleetStatus, type Rollout } from '../api/fleet.js';
import type { HostRecord } from '../api/host.js';
import { NodeSettingsSchema } from '../api/node-settings.js';
import { isUnverified } from '../api/operation.js';
import { isDowngrade } from '../api/versions.js';
import { fleetFingerprint } from '../desired-state/desired.js';
import type { Revision } from '../desired-state/revision.js';
import { isWmcoNode } from '../openshift/wmco.js';
import type { DesiredConfig, FleetSnapshot } from '../reconcile/fleet-config.js';
import { hasReadyNode, isUpToDate } from '../reconcile/host-state.js';
import { isPastCanaries, updateCanaries } from './canaries.js';
import { specFingerprint, withHaltCarried } from './halt.js';
import { currentRollout, hasPassed, lastGoodRevision, rolloutMembers } from './rollout.js';

/** Whether the wanted revision may go to any host: it is not halted, and a node and the canaries have passed on it. */
export function isRevisionAccepted(desired: DesiredConfig, snapshot: FleetSnapshot, status = desired.fleet.status) {
  if (status.halt?.target === fleetFingerprint(desired)) return false;
  if (status.lastGood?.target === fleetFingerprint(desired)) return true;
  return isPastCanaries(desired, status) && rolloutMembers(snapshot).some((host) => hasPassed(host, desired));
}

/** Returns the last good revision until the wanted one is accepted, unless the fleet has no node to try that on. */
export function revisionForNewHost(desired: DesiredConfig, snapshot: FleetSnapshot): Revision {
  const lastGood = lastGoodRevision(desired);
  return lastGood && rolloutMembers(snapshot).length > 0 && !isRevisionAccepted(desired, snapshot) ? lastGood : desired;
}

/** Whether every host has passed, apart from a few dead ones. A node that is down for its upgrade is not dead. */
function isComplete(desired: DesiredConfig, snapshot: FleetSnapshot, status: FleetStatus): boolean {
  const members = rolloutMembers(snapshot);
  const behind = members.filter((host) => !hasPassed(host, desired));
  // Before the first host joins, the wanted revision is the only one to fall back on.
  if (members.length === 0) return snapshot.hosts.every(({ spec }) => !spec.id) && !snapshot.nodes.some(isWmcoNode);
  if (status.halt) return false;
  if (behind.length === 0) return true;
  const isDead = (host: HostRecord) =>
    !hasReadyNode(host, snapshot) && !host.status.operation && !snapshot.slotHolders.includes(host.name);
  // Every node seems dead after the API server has been away for a minute, so their number is limited.
  const areFew = behind.length <= resolveShare(desired.fleet.spec.rollout.maxUnhealthy, members.length);
  const serves = members.some((host) => isUpToDate(host, desired) && hasReadyNode(host, snapshot));
  return serves && areFew && isRevisionAccepted(desired, snapshot, status) && behind.every(isDead);
}

/** Drops the consent to a downgrade once no host needs it, so that a restored backup cannot start another. */
function withoutUsedConsent(rollout: Rollout, desired: DesiredConfig, snapshot: FleetSnapshot): Rollout {
  const isNeeded = snapshot.hosts.some((host) => isUnverified(host) || isDowngrade(host.status, desired.release));
  return isNeeded ? rollout : { ...rollout, downgradeFrom: undefined };
}

/** Brings the rollout's part of the fleet's status up to date: its record, the halts and the last good revision. */
export function advanceRollout(desired: DesiredConfig, snapshot: FleetSnapshot, stored: FleetStatus): FleetStatus {
  const present = withHaltCarried(desired, stored);
  const { canary } = desired.fleet.spec.rollout;
  let rollout = withoutUsedConsent(currentRollout(desired, present), desired, snapshot);
  if (canary && !isPastCanaries(desired, present)) rollout = updateCanaries(rollout, canary, desired, snapshot);
  rollout = { ...rollout, asked: specFingerprint(desired) };
  // A fleet that was deleted and applied again has lost its status, but the failed host has a copy of the halt.
  const failed = present.rollout
    ? undefined
    : snapshot.hosts.find(({ status }) => status.halt?.target === rollout.target);
  const halt = present.halt ?? failed?.status.halt;
  const settingsHalt = present.settingsHalt?.target === desired.live.settings ? present.settingsHalt : undefined;
  const status = { ...present, rollout, settingsHalt, halt: halt?.target === rollout.target ? halt : undefined };
  const settings = NodeSettingsSchema.parse(desired.settings);
  const lastGood = { target: rollout.target, release: desired.release, facts: desired.facts, settings };
  return isComplete(desired, snapshot, status) ? { ...status, lastGood } : status;
}
