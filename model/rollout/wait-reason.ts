// Why a node is waiting. `waitReason` lists every check, in order.

import type { HostRecord } from '../api/host.js';
import { SLOT_PURPOSES } from '../contract/operations.js';
import type { ReasonAndMessage, Run, SlotNeed } from '../contract/progress.js';
import { isReady } from '../kubernetes/objects.js';
import {
  hasSettings,
  isOutOfService,
  findHostNode,
  type FleetSnapshot,
  type DesiredConfig,
} from '../reconcile/fleet-config.js';
import { canaryWaitReason } from './canaries.js';
import { firstHostWaitReason } from './first-host.js';
import { healthWaitReason } from './fleet-health.js';
import { settingsWaitReason } from './live-settings.js';
import { failingProbationWaitReason, firstProbationWaitReason } from './probation.js';
import { isRollback, wantsLastGood } from './rollback.js';
import { currentRollout } from './rollout.js';
import { scheduleWaitReason } from './schedule.js';
import { upgradeTrial } from './upgrade-trial.js';

type Need = Pick<Run, 'options'> & SlotNeed;

interface Request extends Need {
  host: HostRecord;
  desired: DesiredConfig;
  snapshot: FleetSnapshot;
}

/** Returns what keeps a run from taking its node out of service, apart from the number of slots and a blocked drain. */
export function waitReason(need: Need, host: HostRecord, snapshot: FleetSnapshot): ReasonAndMessage | undefined {
  const { desired } = snapshot;
  if (need.purpose === 'rollback') return undefined;
  if (!desired) return snapshot.frozen[0];
  if (need.purpose === 'liveUpgrade') return liveUpgradeWaitReason(host, desired, snapshot);
  const request = { ...need, host, desired, snapshot };
  if (need.purpose === 'advance' && isRollback(host, findHostNode(host, snapshot.nodes), desired))
    return checkRollback(request);
  return checkSchedule(request) ?? checkUpgrade(request) ?? checkFirstProbation(request) ?? checkFleetHealth(request);
}

/** Returns what a host waits for before an upgrade that needs no drain. A pause and the windows do not apply to it. */
export function liveUpgradeWaitReason(
  host: HostRecord,
  desired: DesiredConfig,
  snapshot: FleetSnapshot,
): ReasonAndMessage | undefined {
  const node = findHostNode(host, snapshot.nodes);
  // A node that is down has no workload to lose, and the change may repair it.
  if (!isReady(node) || isRollback(host, node, desired)) return undefined;
  return (
    failingProbationWaitReason(host, snapshot) ??
    firstHostWaitReason(host, upgradeTrial(desired, snapshot, 'live'), snapshot)
  );
}

/** Whether the run needs a slot. A Machine is deleted only under a slot, since its node may only seem to be down. */
export function needsSlot({ purpose }: SlotNeed, host: HostRecord, { nodes }: FleetSnapshot): boolean {
  return purpose === 'replace' || !isOutOfService(host, findHostNode(host, nodes));
}

/** A rollback that the fleet asks for waits only for a pause, and only if its node is serving. */
function checkRollback(request: Request): ReasonAndMessage | undefined {
  const { options, host, desired, snapshot } = request;
  if (!needsSlot(request, host, snapshot)) return undefined;
  return scheduleWaitReason(desired, snapshot.now, { ...options, ignoreWindow: true });
}

/**
 * A pause and the windows hold back every outage. A node that is down may be repaired or removed at any time, but not
 * upgraded or restarted, because every node seems down after the API server has been away for a minute.
 */
function checkSchedule(request: Request): ReasonAndMessage | undefined {
  const { purpose, options, host, desired, snapshot } = request;
  if (!SLOT_PURPOSES[purpose].followsRollout && !needsSlot(request, host, snapshot)) return undefined;
  return scheduleWaitReason(desired, snapshot.now, options);
}

/** An upgrade waits for the live settings, the canaries, nodes that are down on probation, and the first host. */
function checkUpgrade(request: Request): ReasonAndMessage | undefined {
  const { purpose, options, host, desired, snapshot } = request;
  if (purpose !== 'advance') return undefined;
  // The settings come first, since a service may be restarted only to load their certificates.
  const settings = hasSettings(host, desired) ? undefined : settingsWaitReason(host, desired, snapshot);
  if (settings || options.ignoreCanary) return settings;
  const isCanary = currentRollout(desired).canaries?.includes(host.name);
  return (
    (isCanary ? undefined : canaryWaitReason(desired, snapshot)) ??
    failingProbationWaitReason(host, snapshot) ??
    (needsSlot(request, host, snapshot)
      ? firstHostWaitReason(host, upgradeTrial(desired, snapshot, 'drain'), snapshot)
      : undefined)
  );
}

/** No outage starts while the first node of a rollout is on probation. */
function checkFirstProbation(request: Request): ReasonAndMessage | undefined {
  const { options, host, snapshot } = request;
  return options.ignoreCanary || !needsSlot(request, host, snapshot)
    ? undefined
    : firstProbationWaitReason(snapshot, host);
}

/** Upgrades, restarts and replacements wait for a healthy fleet. A node that is down may go to the last good revision. */
function checkFleetHealth({ purpose, options, host, desired, snapshot }: Request): ReasonAndMessage | undefined {
  if (!SLOT_PURPOSES[purpose].followsRollout || options.ignoreUnhealthy) return undefined;
  const isRepair = purpose === 'advance' && wantsLastGood(desired) && !isReady(findHostNode(host, snapshot.nodes));
  return isRepair ? undefined : healthWaitReason(desired, snapshot, host);
}
