// Asking for a slot, and checking that it is still held.

import { hasWaitedForAudit } from '../model/audit.js';
import { CasementError } from '../model/errors.js';
import { isWithdrawn, outlookOf } from '../model/gates.js';
import { displayName, noNode, type HostRecord } from '../model/host.js';
import { slotLabelPatch } from '../model/node.js';
import { isUnverified } from '../model/operation.js';
import { headStartMs } from '../model/pacing.js';
import { YIELDED, type Notice, type Permit, type Run, type SlotNeed } from '../model/progress.js';
import { isOutOfService } from '../model/situation.js';
import type { Engine } from './engine.js';
import { returnToService } from './return-to-service.js';
import { claimed, currentRun, type Claimed } from './wrap.js';

const QUEUED: Notice = { reason: 'WaitingForSlot', message: 'Waiting for its turn to go out of service' };

export type SlotAnswer =
  | { permit: Permit }
  | { waiting: Notice; isDown: boolean; headStartMs?: number }
  | { outdated: true }
  | { settingsDue: true };

function assertHolds(host: HostRecord, holders: string[]): void {
  if (holders.includes(host.name)) return;
  throw new CasementError('SlotLost', `${displayName(host)} holds no slot now, so it must queue again.`);
}

const needsNode = ({ action }: Run, permit: Permit) =>
  action !== 'deconfigure' && (action !== 'provision' || permit === 'slot');

const withdrawal = () => new CasementError(YIELDED, 'What this run was started for is no longer asked for');

/** Every disruptive activity begins with this. A node that was down and has come back needs a slot like any other. */
export async function assertPermitted({ cluster }: Engine, { step, host }: Claimed, permit: Permit): Promise<void> {
  // In this order, so that a lost Lease is made up from a Node that is no older.
  const [node, holders] = [await cluster.nodes.of(host), await cluster.slots.holders()];
  if (step.action === 'replace') return assertHolds(host, holders);
  if (['deconfigure', 'reboot'].includes(step.action)) {
    if (isWithdrawn(step, host, { ...(await cluster.settings.situation()), nodes: node ? [node] : [] }))
      throw withdrawal();
  }
  if (!node && needsNode(step, permit)) throw noNode(host);
  if (node && !(permit === 'down' && isOutOfService(host, node))) assertHolds(host, holders);
}

export function slotActivities(engine: Engine) {
  const { cluster, runs } = engine;

  async function takeUpSlot(host: HostRecord): Promise<boolean> {
    await cluster.nodes.change(host, (node) => slotLabelPatch(node, true));
    // A lost Lease may have been rebuilt from the labels just before this one was set.
    return (await cluster.slots.holders()).includes(host.name);
  }

  async function permitFor(
    host: HostRecord,
    holds: boolean,
    isDown: boolean,
    obstacle?: Notice,
  ): Promise<Permit | undefined> {
    if (obstacle) {
      // A slot from an earlier run, or for another target, is no way past what has come up since.
      if (holds && !isUnverified(host)) await returnToService(engine, host);
      return undefined;
    }
    if (holds && (await takeUpSlot(host))) return 'slot';
    return isDown ? 'down' : undefined;
  }

  return {
    /** Says whether the node may go out of service now, and otherwise queues it with the mutex. */
    requestSlot: claimed(engine, async ({ step, host }, need: SlotNeed): Promise<SlotAnswer> => {
      const view = await cluster.viewOf(host);
      const request = { host: step.host, action: step.action, byHand: step.byHand, options: step.options, ...need };
      const { hasNode, isDown, obstacle, outdated, settingsDue, withdrawn, seen } = outlookOf(request, host, view);
      if (withdrawn) throw withdrawal();
      if (!hasNode && !['join', 'vacate', 'replace'].includes(need.purpose)) throw noNode(host);
      if (settingsDue) return { settingsDue };
      if (outdated) return { outdated };
      const permit = await permitFor(host, view.slotHolders.includes(host.name), isDown, obstacle);
      if (permit) return { permit };
      if (obstacle && !step.byHand && hasWaitedForAudit(host, view))
        throw new CasementError(YIELDED, 'Starting over, to audit the host');
      await runs.requestSlot({ ...request, ...currentRun(), seen });
      return { waiting: obstacle ?? QUEUED, isDown, headStartMs: headStartMs(view.hosts.length) };
    }),
  };
}
