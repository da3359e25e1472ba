// Taking one machine out: the choice, the drain and the deletion, each a step of its own.

import { retryingConflicts, tolerating } from '../../clients/kube/errors.js';
import { CasementError, hasReason } from '../../model/errors.js';
import type { Node } from '../../model/kube-objects.js';
import { cordonPatch, slotLabelPatch } from '../../model/node.js';
import { DELETE_MARK, type Machine } from '../../model/pools/cluster-api.js';
import { holderOf } from '../../model/pools/names.js';
import type { Pool } from '../../model/pools/pool.js';
import type { PoolRecord, Turn, Victim } from '../../model/pools/record.js';
import { poolDrainPolicy } from '../../model/pools/schedule.js';
import { isAsDrained, isLeaving, memberOf, pendingOf, turnFor } from '../../model/pools/turn.js';
import { drainAWhile } from '../drain.js';
import { cancellation } from '../wrap.js';
import { onPool, type Claim, type PoolEngine } from './engine.js';
import { decide, noteReplicas, patchDeployment } from './moves.js';
import { leaveQueue } from './settle.js';
import { readSchedule } from './slot.js';

export function turnActivities(engine: PoolEngine) {
  const { pools } = engine;
  const { cluster } = pools;

  const isGranted = async ({ ref }: Claim) => (await cluster.slots.holders()).includes(holderOf(ref));

  /** Only a machine with no Node needs no slot: one that merely seems down must not be destroyed beside another. */
  async function isPermitted(claim: Claim, turn: Turn, node: Node | undefined): Promise<boolean> {
    if (turn.holdsSlot && (await isGranted(claim))) return true;
    await claim.update((now) => ({ turn: now.turn && { ...now.turn, holdsSlot: false } }));
    return node === undefined;
  }

  async function nextTurn({ ref }: Claim, { operation, turn }: PoolRecord, pool: Pool, holdsSlot: boolean) {
    const move = operation && (await decide(pools, ref, pool, { operation, turn }));
    if (move?.do !== 'replace' && move?.do !== 'remove') return undefined;
    const member = pool.members.find(({ uid }) => uid === move.uid);
    const how = { removes: move.do === 'remove', holdsSlot, after: turn };
    return member && (holdsSlot || !move.hasNode) ? turnFor(pool, member, how) : undefined;
  }

  /** Everything that chose the machine must choose it still. */
  async function isStillDue(claim: Claim, { operation, turn }: PoolRecord, pool: Pool, victim: Victim) {
    if (!operation || !turn || !isAsDrained(pool, victim)) return false;
    const before = { ...turn, victim: undefined };
    const move = await decide(pools, claim.ref, pool, { operation, turn: pendingOf(pool, before) && before });
    const wanted = victim.replicas === undefined ? 'replace' : 'remove';
    return move.do === wanted && move.uid === victim.uid && isPermitted(claim, turn, memberOf(pool, victim)?.node);
  }

  async function sendAway(claim: Claim, pool: Pool, { name, uid, replicas }: Victim): Promise<void> {
    const { ref } = claim;
    const machines = await pools.management.core<Machine>('Machine', ref.namespace);
    cancellation().throwIfAborted();
    if (replicas === undefined) {
      // A conflict means that the name is now another machine's.
      await tolerating([409], machines.delete(name, { preconditions: { uid } }));
    } else {
      await machines.patch(name, { metadata: { uid, annotations: { [DELETE_MARK]: 'true' } } });
      await patchDeployment(pools, ref, pool, { spec: { replicas: replicas - 1 } });
      await noteReplicas(claim, replicas - 1);
    }
  }

  return {
    /** Records the victim before anything is done to it, so that no later step can pick another. */
    choosePoolMachine: onPool(engine, async (claim): Promise<Victim | undefined> => {
      const [record, pool, isHolder] = await Promise.all([claim.read(), pools.get(claim.ref), isGranted(claim)]);
      const { turn, queued } = record;
      if (turn?.victim && !isLeaving(pool, turn.victim)) return turn.victim;
      const holdsSlot = isHolder && (!!queued || !!turn?.holdsSlot);
      const next = await nextTurn(claim, record, pool, holdsSlot);
      await claim.update({
        turn: next ?? (turn && { ...turn, holdsSlot: turn.holdsSlot && isHolder }),
        queued: undefined,
      });
      await leaveQueue(engine, claim);
      return next?.victim;
    }),

    /** Gives `undefined` when the machine may no longer be out of service. */
    drainPoolMachine: onPool(engine, async (claim, victim: Victim, elapsedMs: number, known?: string[]) => {
      const prepare = async () => {
        const [{ turn, operation }, schedule] = await Promise.all([claim.read(), readSchedule(cluster)]);
        const found = await pools.changeNode(victim, () => undefined);
        if (!turn || !(await isPermitted(claim, turn, found)))
          throw new CasementError('SlotLost', 'It must queue again.');
        if (turn.holdsSlot) await pools.changeNode(victim, (node) => slotLabelPatch(node, true));
        return {
          node: await pools.changeNode(victim, cordonPatch),
          policy: poolDrainPolicy(schedule, operation?.options ?? {}),
        };
      };
      const draining = { nodeName: victim.node?.name ?? '', shown: claim.step, elapsedMs, known, prepare };
      return drainAWhile(cluster.kube, draining).catch((error: unknown) => {
        if (hasReason(error, 'SlotLost')) return undefined;
        throw error;
      });
    }),

    /** Deletes the recorded victim, or marks it and lowers replicas by one. Does nothing if either is done or not due. */
    deletePoolMachine: onPool(engine, (claim) =>
      retryingConflicts(async () => {
        const [record, pool] = await Promise.all([claim.read(), pools.get(claim.ref)]);
        const victim = record.turn?.victim;
        if (victim && (await isStillDue(claim, record, pool, victim))) await sendAway(claim, pool, victim);
      }),
    ),
  };
}
