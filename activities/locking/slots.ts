// Asking for a slot, and checking that it is still held.

import { limitMs } from '../../model/api/duration.js';
import { displayName, noNode, type HostRecord } from '../../model/api/host.js';
import { isUnverified } from '../../model/api/operation.js';
import { OPERATIONS, SLOT_PURPOSES } from '../../model/contract/operations.js';
import { headStartMs } from '../../model/contract/pacing.js';
import { YIELDED, type Notice, type Permit, type Run, type SlotNeed } from '../../model/contract/progress.js';
import type { SlotWait } from '../../model/contract/slots.js';
import { mayOnlySeemDown } from '../../model/drain/terms.js';
import { slotLabelPatch } from '../../model/kubernetes/node.js';
import { auditIntervalMs } from '../../model/reconcile/audit.js';
import { isOutOfService, nodeOf, type FleetView } from '../../model/reconcile/fleet-config.js';
import { isWithdrawn } from '../../model/reconcile/next-step.js';
import { isRollback } from '../../model/rollout/rollback.js';
import { slotEligibility, type SlotEligibility } from '../../model/rollout/slot-eligibility.js';
import { waitingForSlot } from '../../model/rollout/slot-holders.js';
import { CasementError } from '../../model/util/errors.js';
import { obstacleToDrain } from '../drain/precheck.js';
import { currentRun } from '../shared/activity.js';
import type { Engine } from '../shared/engine.js';
import { withHostLock, type LockedHost } from './host-lock.js';

const CONFIRMING_DOWN: Notice = {
  reason: 'WaitingForSlot',
  message: 'Its Node has only just turned NotReady. Waiting to see whether it is down, and so needs no slot',
};

export interface HostSlotWait extends SlotWait {
  isDown: boolean;
  /** In a large fleet the run asks again as seldom as if it had already waited this long. */
  headStartMs?: number;
  /** The reconciler audits no host that has a run, so a run that may wait for weeks does it this often. */
  auditEveryMs?: number;
}

export type SlotAnswer =
  | { state: 'granted'; permit: Permit }
  | HostSlotWait
  /** Another revision is wanted now, so the run must plan again. */
  | { state: 'outdated' }
  /** The run must apply the settings that need no restart, and then ask again. */
  | { state: 'settingsDue' }
  /** The node holds a slot that it may not use now. The run must release it, and then ask again. */
  | { state: 'releaseDue' };

function assertHolds(host: HostRecord, holders: string[]): void {
  if (holders.includes(host.name)) return;
  throw new CasementError('SlotLost', `${displayName(host)} holds no slot now, so it must queue again.`);
}

function needsNode({ action }: Run, permit: Permit): boolean {
  const need = OPERATIONS[action].needsNode;
  return need === 'always' || (need === 'forSlot' && permit === 'slot');
}

const withdrawal = () => new CasementError(YIELDED, 'What this run was started for is no longer asked for');

/**
 * Every disruptive activity begins with this. A node that was down and has come back needs a slot like any other.
 * Gives the Node as it was just read.
 */
export async function assertPermitted({ cluster }: Engine, { step, host }: LockedHost, permit: Permit) {
  // In this order, so that a lost Lease is made up from a Node that is no older.
  const [node, holders] = [await cluster.nodes.of(host), await cluster.slots.holders()];
  if (OPERATIONS[step.action].canBeWithdrawn) {
    if (isWithdrawn(step, host, { ...(await cluster.settings.situation()), nodes: node ? [node] : [] }))
      throw withdrawal();
  }
  if (!node && needsNode(step, permit)) throw noNode(host);
  const needsSlot = node && !(permit === 'down' && isOutOfService(host, node));
  if (needsSlot || step.action === 'replace') assertHolds(host, holders);
  return node;
}

/** A run by hand gives up on a blocked drain at its timeout. The reconciler's run holds nothing, and waits without one. */
function timeoutForBlockedDrain({ byHand }: Run, { timeout }: { timeout: string }): SlotWait['drainTimeout'] {
  const ms = limitMs(timeout);
  return byHand && ms < Infinity ? { text: timeout, ms } : undefined;
}

/** Whether to wait before treating the node as down. A few missed heartbeats must not let a restart pass the limit. */
function mustConfirmDown({ purpose, action, byHand }: Run & SlotNeed, host: HostRecord, view: FleetView): boolean {
  const { nodes, slotHolders, goal, now } = view;
  const node = nodeOf(host, nodes);
  const goesOn = purpose === 'advance' && !(goal && isRollback(host, node, goal));
  const canWait = goesOn || purpose === 'reboot' || action === 'deconfigure';
  const passesNobody = slotHolders.includes(host.name) || (byHand && slotHolders.length === 0);
  return canWait && !passesNobody && node !== undefined && mayOnlySeemDown(host, node, now);
}

/** Gives a slot past the limit to a node that a change has taken down, so that it counts until it is back. */
export async function countAsUnavailable(cluster: Engine['cluster'], host: HostRecord): Promise<void> {
  await cluster.nodes.change(host, (node) => slotLabelPatch(node, true));
  await cluster.slots.update((holders) => [...new Set([...holders, host.name])]);
}

/** A slot from an earlier run is no way past a gate that has closed since. A held or half-changed node keeps its slot. */
function releaseIfUnused(host: HostRecord, holds: boolean): SlotAnswer | undefined {
  return holds && !isUnverified(host) && !host.spec.held ? { state: 'releaseDue' } : undefined;
}

function auditIntervalFor({ byHand }: Run, view: FleetView): number | undefined {
  const ms = auditIntervalMs(view);
  return !byHand && ms < Infinity ? ms : undefined;
}

export function slotActivities(engine: Engine) {
  const { cluster, runs } = engine;

  async function takeUpSlot(host: HostRecord): Promise<boolean> {
    await cluster.nodes.change(host, (node) => slotLabelPatch(node, true));
    // A lost Lease may have been rebuilt from the labels just before this one was set.
    return (await cluster.slots.holders()).includes(host.name);
  }

  /** Returns the answer for a node that nothing but the number of slots keeps waiting, unless it must queue. */
  async function grantIfAllowed(host: HostRecord, holds: boolean, isDown: boolean): Promise<SlotAnswer | undefined> {
    if (holds && (await takeUpSlot(host))) return { state: 'granted', permit: 'slot' };
    return isDown ? { state: 'granted', permit: 'down' } : undefined;
  }

  /** A node that cannot be drained says so even while it waits for the canaries, so that it is not made one. */
  async function findBlock(
    request: Run & SlotNeed,
    host: HostRecord,
    view: FleetView,
    { isDown, waitReason }: SlotEligibility,
  ) {
    if (isDown || (waitReason && waitReason.reason !== 'CanaryFirst')) return undefined;
    const found = await obstacleToDrain(cluster, request, host, view);
    if (!found) return undefined;
    const notice = { reason: found.reason, message: `${found.message}. The node takes no slot until that is resolved` };
    return { notice, drainTimeout: timeoutForBlockedDrain(request, found) };
  }

  async function takeOrQueue(
    request: Run & SlotNeed,
    host: HostRecord,
    view: FleetView,
    eligibility: SlotEligibility,
  ): Promise<SlotAnswer> {
    const { isDown, waitReason: gate, seen } = eligibility;
    if (!gate && mustConfirmDown(request, host, view)) return { state: 'waiting', notice: CONFIRMING_DOWN, isDown };
    const block = await findBlock(request, host, view, eligibility);
    const waitReason = block?.notice ?? gate;
    const holds = view.slotHolders.includes(host.name);
    const answer = waitReason ? releaseIfUnused(host, holds) : await grantIfAllowed(host, holds, isDown);
    if (answer) return answer;
    await runs.requestSlot({ kind: 'host', ...request, ...currentRun(), seen, isBlocked: block !== undefined });
    return {
      state: 'waiting',
      notice: waitReason ?? waitingForSlot(view),
      isDown,
      headStartMs: headStartMs(view.hosts.length),
      drainTimeout: block?.drainTimeout,
      auditEveryMs: waitReason && auditIntervalFor(request, view),
    };
  }

  return {
    /** Says whether the node may go out of service now, and otherwise queues it with the mutex. */
    requestSlot: withHostLock(engine, async ({ step, host }, need: SlotNeed): Promise<SlotAnswer> => {
      const view = await cluster.viewOf(host);
      const request = { host: step.host, action: step.action, byHand: step.byHand, options: step.options, ...need };
      const eligibility = slotEligibility(request, host, view);
      const { hasNode, outdated, settingsDue, withdrawn } = eligibility;
      if (withdrawn) throw withdrawal();
      if (!hasNode && SLOT_PURPOSES[need.purpose].needsNode) throw noNode(host);
      if (settingsDue) return { state: 'settingsDue' };
      return outdated ? { state: 'outdated' } : takeOrQueue(request, host, view, eligibility);
    }),
  };
}
