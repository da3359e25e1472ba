// Requests a slot for a host, and checks that it is still held.

import { limitMs } from '../../model/api/duration.js';
import { displayName, noNodeError, type HostRecord } from '../../model/api/host.js';
import { isUnverified } from '../../model/api/operation.js';
import { OPERATIONS, SLOT_PURPOSES } from '../../model/contract/operations.js';
import { headStartMs } from '../../model/contract/pacing.js';
import {
  YIELDED,
  type ReasonAndMessage,
  type DisruptionGrant,
  type Run,
  type SlotNeed,
} from '../../model/contract/progress.js';
import type { SlotWait } from '../../model/contract/slots.js';
import { mayOnlySeemDown } from '../../model/drain/options.js';
import { slotLabelPatch } from '../../model/kubernetes/node.js';
import { auditIntervalMs } from '../../model/reconcile/audit.js';
import { isOutOfService, findHostNode, type FleetSnapshot } from '../../model/reconcile/fleet-config.js';
import { isWithdrawn } from '../../model/reconcile/next-step.js';
import { isRollback } from '../../model/rollout/rollback.js';
import { slotEligibility, type SlotEligibility } from '../../model/rollout/slot-eligibility.js';
import { WAITING_FOR_SLOT } from '../../model/rollout/slot-holders.js';
import { CasementError } from '../../model/util/errors.js';
import { precheckDrain } from '../drain/precheck.js';
import { currentRun } from '../common/activity.js';
import type { Engine } from '../common/engine.js';
import { withHostLock, type LockedHost } from './host-lock.js';

const CONFIRMING_DOWN: ReasonAndMessage = {
  reason: 'WaitingForSlot',
  message: 'Its Node has only just turned NotReady. Waiting to see whether it is down, and so needs no slot',
};

export interface HostSlotWait extends SlotWait {
  isDown: boolean;
  /** In a large fleet, the run repeats its request as seldom as if it had already waited this long. */
  headStartMs?: number;
  /** How often the waiting run audits its host. The reconciler does not, and the wait may last for weeks. */
  auditEveryMs?: number;
}

export type SlotAnswer =
  | { state: 'granted'; permit: DisruptionGrant }
  | HostSlotWait
  /** The desired revision has changed, so the run must plan again. */
  | { state: 'outdated' }
  /** The run must apply the settings that need no restart, and then ask again. */
  | { state: 'settingsDue' }
  /** The node holds a slot that it may not use now. The run must release it, and then ask again. */
  | { state: 'releaseDue' };

function assertHolds(host: HostRecord, holders: string[]): void {
  if (holders.includes(host.name)) return;
  throw new CasementError('SlotLost', `${displayName(host)} holds no slot now, so it must queue again.`);
}

function needsNode({ action }: Run, permit: DisruptionGrant): boolean {
  const need = OPERATIONS[action].needsNode;
  return need === 'always' || (need === 'forSlot' && permit === 'slot');
}

const withdrawnError = () => new CasementError(YIELDED, 'What this run was started for is no longer asked for');

/**
 * Throws unless the node may be out of service, and returns the Node as just read. Every disruptive activity begins
 * with this. A node that was down and has come back needs a slot like any other.
 */
export async function assertPermitted({ cluster }: Engine, { step, host }: LockedHost, permit: DisruptionGrant) {
  // The Node is read first, so that a lost Lease is rebuilt from a Node that is at least as recent.
  const [node, holders] = [await cluster.nodes.of(host), await cluster.slots.holders()];
  if (OPERATIONS[step.action].canBeWithdrawn) {
    if (isWithdrawn(step, host, { ...(await cluster.settings.fleetConfig()), nodes: node ? [node] : [] }))
      throw withdrawnError();
  }
  if (!node && needsNode(step, permit)) throw noNodeError(host);
  const needsSlot = node && !(permit === 'down' && isOutOfService(host, node));
  if (needsSlot || step.action === 'replace') assertHolds(host, holders);
  return node;
}

/** Returns when a manual run gives up on a blocked drain. The reconciler's run holds no slot, so it never does. */
function timeoutForBlockedDrain({ byHand }: Run, { timeout }: { timeout: string }): SlotWait['drainTimeout'] {
  const ms = limitMs(timeout);
  return byHand && ms < Infinity ? { text: timeout, ms } : undefined;
}

/** Reports whether to wait before treating the node as down, so that missed heartbeats do not bypass the limit. */
function mustConfirmDown(
  { purpose, action, byHand }: Run & SlotNeed,
  host: HostRecord,
  snapshot: FleetSnapshot,
): boolean {
  const { nodes, slotHolders, desired, now } = snapshot;
  const node = findHostNode(host, nodes);
  const isUpgrade = purpose === 'advance' && !(desired && isRollback(host, node, desired));
  const canWait = isUpgrade || purpose === 'reboot' || action === 'deconfigure';
  const passesNobody = slotHolders.includes(host.name) || (byHand && slotHolders.length === 0);
  return canWait && !passesNobody && node !== undefined && mayOnlySeemDown(host, node, now);
}

/** Gives a slot, even beyond the limit, to a node that a change has taken down, so that it counts until it is back. */
export async function countAsUnavailable(cluster: Engine['cluster'], host: HostRecord): Promise<void> {
  await cluster.nodes.change(host, (node) => slotLabelPatch(node, true));
  await cluster.slots.update((holders) => [...new Set([...holders, host.name])]);
}

/** Has a run release an earlier run's slot if a gate has closed since. A held or unverified node keeps its slot. */
function releaseIfUnused(host: HostRecord, holds: boolean): SlotAnswer | undefined {
  return holds && !isUnverified(host) && !host.spec.held ? { state: 'releaseDue' } : undefined;
}

function auditIntervalFor({ byHand }: Run, snapshot: FleetSnapshot): number | undefined {
  const ms = auditIntervalMs(snapshot);
  return !byHand && ms < Infinity ? ms : undefined;
}

export function slotActivities(engine: Engine) {
  const { cluster, runs } = engine;

  async function takeUpSlot(host: HostRecord): Promise<boolean> {
    await cluster.nodes.change(host, (node) => slotLabelPatch(node, true));
    // A lost Lease may have been rebuilt from the labels just before this one was set.
    return (await cluster.slots.holders()).includes(host.name);
  }

  /** Grants the permit if the node holds a slot or is down. Returns nothing if it must queue. */
  async function grantIfAllowed(host: HostRecord, holds: boolean, isDown: boolean): Promise<SlotAnswer | undefined> {
    if (holds && (await takeUpSlot(host))) return { state: 'granted', permit: 'slot' };
    return isDown ? { state: 'granted', permit: 'down' } : undefined;
  }

  /** Finds what blocks the drain. It also checks a node that waits for the canaries, so that it is not chosen as one. */
  async function findBlockedDrain(
    request: Run & SlotNeed,
    host: HostRecord,
    snapshot: FleetSnapshot,
    { isDown, waitReason }: SlotEligibility,
  ) {
    if (isDown || (waitReason && waitReason.reason !== 'CanaryFirst')) return undefined;
    const found = await precheckDrain(cluster, request, host, snapshot);
    if (!found) return undefined;
    const notice = { reason: found.reason, message: `${found.message}. The node takes no slot until that is resolved` };
    return { notice, drainTimeout: timeoutForBlockedDrain(request, found) };
  }

  async function takeOrQueue(
    request: Run & SlotNeed,
    host: HostRecord,
    snapshot: FleetSnapshot,
    eligibility: SlotEligibility,
  ): Promise<SlotAnswer> {
    const { isDown, waitReason: gate, seen } = eligibility;
    if (!gate && mustConfirmDown(request, host, snapshot)) return { state: 'waiting', notice: CONFIRMING_DOWN, isDown };
    const block = await findBlockedDrain(request, host, snapshot, eligibility);
    const waitReason = block?.notice ?? gate;
    const holds = snapshot.slotHolders.includes(host.name);
    const answer = waitReason ? releaseIfUnused(host, holds) : await grantIfAllowed(host, holds, isDown);
    if (answer) return answer;
    await runs.requestSlot({ kind: 'host', ...request, ...currentRun(), seen, isBlocked: block !== undefined });
    return {
      state: 'waiting',
      notice: waitReason ?? WAITING_FOR_SLOT,
      isDown,
      headStartMs: headStartMs(snapshot.hosts.length),
      drainTimeout: block?.drainTimeout,
      auditEveryMs: waitReason && auditIntervalFor(request, snapshot),
    };
  }

  return {
    /** Says whether the node may go out of service now, and otherwise queues it with the mutex. */
    requestSlot: withHostLock(engine, async ({ step, host }, need: SlotNeed): Promise<SlotAnswer> => {
      const snapshot = await cluster.snapshotForHost(host);
      const request = { host: step.host, action: step.action, byHand: step.byHand, options: step.options, ...need };
      const eligibility = slotEligibility(request, host, snapshot);
      const { hasNode, outdated, settingsDue, withdrawn } = eligibility;
      if (withdrawn) throw withdrawnError();
      if (!hasNode && SLOT_PURPOSES[need.purpose].needsNode) throw noNodeError(host);
      if (settingsDue) return { state: 'settingsDue' };
      return outdated ? { state: 'outdated' } : takeOrQueue(request, host, snapshot, eligibility);
    }),
  };
}
