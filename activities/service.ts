// Taking a node out of service, and giving it back.

import { CasementError } from '../model/errors.js';
import { slotLimit } from '../model/fleet.js';
import { displayName, type HostRecord } from '../model/host.js';
import type { Node } from '../model/kube-objects.js';
import { WAKE_SIGNAL } from '../model/names.js';
import {
  cordonPatch,
  disownCordonPatch,
  hasOwnCordon,
  recordOnNode,
  slotLabelPatch,
  uncordonPatch,
} from '../model/node.js';
import { YIELDED, type Notice, type Permit, type SlotNeed, type SlotRequest } from '../model/progress.js';
import { readyDaemonSets } from '../model/readiness.js';
import { nodeOf } from '../model/reconcile.js';
import { outlookOf, wantsRemoval } from '../model/situation.js';
import type { Engine } from './engine.js';
import { activity, claimed, currentRun, type Claimed } from './wrap.js';

const QUEUED: Notice = { reason: 'WaitingForSlot', message: 'Waiting for its turn to go out of service' };

export type SlotAnswer = { permit: Permit } | { waiting: Notice } | { outdated: true };

/** Lifts Casement's own cordon, and then frees the slot. */
export async function returnToService({ cluster, runs }: Engine, host: HostRecord): Promise<Node | undefined> {
  await cluster.nodes.change(host, (node) => uncordonPatch(node, 'own'));
  const node = await cluster.nodes.change(host, (present) => slotLabelPatch(present, false));
  if ((await cluster.slots.holders()).includes(host.name)) {
    await cluster.slots.update((holders) => holders.filter((holder) => holder !== host.name));
    await runs.wakeMutex();
  }
  return node;
}

/** An entry may come back while its host waits to be removed. Once removal has touched the host, it goes on. */
async function assertNotWithdrawn({ cluster }: Engine, { step, host }: Claimed): Promise<void> {
  if (step.action !== 'deconfigure' || host.status.unverified) return;
  if (!wantsRemoval(host, await cluster.settings.instances()))
    throw new CasementError(YIELDED, 'The host is listed again');
}

/** Every disruptive activity begins with this. */
export async function assertPermitted(engine: Engine, work: Claimed, permit: Permit): Promise<void> {
  await assertNotWithdrawn(engine, work);
  if (permit === 'down' || (await engine.cluster.slots.holders()).includes(work.host.name)) return;
  throw new CasementError('SlotLost', `${displayName(work.host)} no longer holds a slot, so it must queue again.`);
}

export function serviceActivities(engine: Engine) {
  const { cluster, runs } = engine;

  async function holdsSlot(host: HostRecord): Promise<boolean> {
    const isHolder = async () => (await cluster.slots.holders()).includes(host.name);
    if (!(await isHolder())) return false;
    await cluster.nodes.change(host, (node) => slotLabelPatch(node, true));
    // A lost Lease may have been rebuilt from the labels just before this one was set.
    return isHolder();
  }

  /** A slot is free again when its Node has gone, or when it was granted to a run that had just ended. */
  async function stillHolds(name: string, hosts: HostRecord[], nodes: Node[]): Promise<boolean> {
    if (await cluster.claims.holder(name)) return true;
    const node = nodes.find((candidate) => recordOnNode(candidate)?.name === name);
    if (!node) return false;
    const host = await cluster.hosts.find(name);
    if (!host || host.status.unverified || hosts.every((known) => known.name !== name)) return true;
    const present = await cluster.nodes.change(host, (now) =>
      hasOwnCordon(now) ? undefined : slotLabelPatch(now, false),
    );
    return present !== undefined && hasOwnCordon(present);
  }

  return {
    /** Says whether the node may go out of service now, and otherwise queues it with the mutex. */
    requestSlot: claimed(engine, async (work, need: SlotNeed): Promise<SlotAnswer> => {
      const { step, host } = work;
      await assertNotWithdrawn(engine, work);
      const [situation, node] = await Promise.all([cluster.settings.situation(), cluster.nodes.of(host)]);
      const request = { host: step.host, action: step.action, byHand: step.byHand, options: step.options, ...need };
      const { isDown, obstacle, desired, seen } = outlookOf(request, host, node, situation);
      if (need.target && desired && need.target !== desired) return { outdated: true };
      if (await holdsSlot(host)) return { permit: 'slot' };
      if (isDown && !obstacle) return { permit: 'down' };
      await runs.requestSlot({ ...request, ...currentRun(), seen });
      return { waiting: obstacle ?? QUEUED };
    }),

    /** The mutex's one activity. Gives the runs that have left the queue, granted or gone. */
    grantSlots: activity(async (queue: SlotRequest[]): Promise<string[]> => {
      const hosts = await cluster.hosts.list();
      const [situation, nodes] = await Promise.all([cluster.settings.situation(), cluster.nodes.list()]);
      const limit = situation.fleet
        ? slotLimit(situation.fleet.spec, hosts.filter((host) => nodeOf(host, nodes)).length)
        : 0;
      const waiting = queue.flatMap((request) => {
        const host = hosts.find(({ status }) => status.workflow?.runId === request.runId);
        return host ? [{ request, ...outlookOf(request, host, nodeOf(host, nodes), situation) }] : [];
      });
      const closed: SlotRequest[] = [];
      const holders = await cluster.slots.update(async (before) => {
        const kept = await Promise.all(before.map((name) => stillHolds(name, hosts, nodes)));
        const after = before.filter((_, index) => kept[index]);
        for (const { request, obstacle, isDown } of waiting) {
          if (after.length >= limit || obstacle || isDown || after.includes(request.host)) continue;
          if (await runs.isOpen(request)) after.push(request.host);
          else closed.push(request);
        }
        return after;
      });
      const toWake = waiting.filter(({ request, seen }) => holders.includes(request.host) || seen !== request.seen);
      await Promise.all(toWake.map(({ request }) => runs.signal(request, WAKE_SIGNAL)));
      const staying = waiting
        .map(({ request }) => request)
        .filter((r) => !holders.includes(r.host) && !closed.includes(r));
      return queue.filter((request) => !staying.includes(request)).map(({ runId }) => runId);
    }),

    /** Gives the DaemonSets whose pods are ready now, and so must be again afterwards. */
    cordonNode: claimed(engine, async (work, permit: Permit): Promise<string[]> => {
      await assertPermitted(engine, work, permit);
      const node = await cluster.nodes.change(work.host, cordonPatch);
      return node ? readyDaemonSets(await cluster.nodes.pods(node)) : [];
    }),

    returnToService: claimed(engine, async ({ host }) => {
      await returnToService(engine, host);
    }),

    /** From here on the cordon is the operator's, and no longer counts against the limit. */
    leaveCordoned: claimed(engine, async ({ host }) => {
      if (!host.status.unverified) await cluster.nodes.change(host, disownCordonPatch);
    }),

    assertNodeExists: claimed(engine, async ({ host }) => {
      if (await cluster.nodes.of(host)) return;
      throw new CasementError('NotJoined', `${displayName(host)} has no Node. "casement provision" makes it one.`);
    }),

    liftCordon: claimed(engine, async ({ host }) => {
      if (host.status.unverified) {
        const remedy = '"casement upgrade" repairs it, and then lifts the cordon.';
        throw new CasementError('NotVerified', `${displayName(host)} was left in mid-change. ${remedy}`);
      }
      await cluster.nodes.change(host, (node) => uncordonPatch(node, 'any'));
    }),
  };
}
