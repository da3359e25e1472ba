// Taking one machine out: the choice, the drain and the deletion, each a step of its own.

import { retryingConflicts, tolerating } from '../../clients/kube/errors.js';
import { holderOf } from '../../model/contract/pools.js';
import type { DrainRule } from '../../model/drain/eviction.js';
import { cordonPatch, slotLabelPatch } from '../../model/kubernetes/node.js';
import type { Node } from '../../model/kubernetes/objects.js';
import { awaitsOwnDrain, drainTimeOf, hasOwnHook, OWN_HOOK } from '../../model/pools/cluster-api/drain-rules.js';
import { DELETE_MARK, type Machine } from '../../model/pools/cluster-api/objects.js';
import { pauseOf } from '../../model/pools/cluster-api/preflight.js';
import { isAsDrained, isLeaving, memberOf, pendingOf, turnFor } from '../../model/pools/moves/disruption.js';
import { poolDrainTerms } from '../../model/pools/moves/schedule.js';
import { sizePatch } from '../../model/pools/moves/surge.js';
import type { Member, Pool } from '../../model/pools/pool.js';
import type { PoolRecord, Turn, Victim } from '../../model/pools/record.js';
import { CasementError, hasReason } from '../../model/util/errors.js';
import { drainAWhile, type DrainProgress } from '../drain/drain.js';
import { whyNotDrained } from '../drain/read.js';
import { cancellation } from '../shared/activity.js';
import { leaveQueue } from './end-disruption.js';
import { forbidden, type PoolEngine } from './engine.js';
import { withPoolLock, type PoolLock } from './lock.js';
import { noteReplicas, patchDeployment } from './moves.js';
import { decide } from './next-move.js';
import { readSchedule } from './slot.js';

const SLOT_LOST = { state: 'slotLost' } as const;

export function turnActivities(engine: PoolEngine) {
  const { pools } = engine;
  const { cluster } = pools;

  const isGranted = async ({ ref }: PoolLock) => (await cluster.slots.holders()).includes(holderOf(ref));

  /** Only a machine with no Node needs no slot: one that merely seems down must not be destroyed beside another. */
  async function isPermitted(lock: PoolLock, turn: Turn, node: Node | undefined): Promise<boolean> {
    if (turn.holdsSlot && (await isGranted(lock))) return true;
    await lock.update((now) => ({ turn: now.turn && { ...now.turn, holdsSlot: false } }));
    return node === undefined;
  }

  async function nextTurn({ ref }: PoolLock, { operation, turn }: PoolRecord, pool: Pool, holdsSlot: boolean) {
    const move = operation && (await decide(pools, ref, pool, { operation, turn }));
    if (move?.do !== 'replace' && move?.do !== 'remove') return undefined;
    const member = pool.members.find(({ uid }) => uid === move.uid);
    const how = { removes: move.do === 'remove', holdsSlot, after: turn };
    return member && (holdsSlot || !move.hasNode) ? turnFor(pool, member, how) : undefined;
  }

  /** Everything that chose the machine must choose it still. */
  async function isStillDue(lock: PoolLock, { operation, turn }: PoolRecord, pool: Pool, victim: Victim) {
    if (!operation || !turn || !isAsDrained(pool, victim)) return false;
    const before = { ...turn, victim: undefined };
    const move = await decide(pools, lock.ref, pool, { operation, turn: pendingOf(pool, before) && before });
    const wanted = victim.replicas === undefined ? 'replace' : 'remove';
    return move.do === wanted && move.uid === victim.uid && isPermitted(lock, turn, memberOf(pool, victim)?.node);
  }

  /** The last look. A pod that is left to Cluster API would lose its budget at the Machine's drain timeout. */
  async function isDrained(pool: Pool, member: Member, { operation, turn }: PoolRecord): Promise<boolean> {
    const { node } = member;
    if (!node || node.metadata.uid !== turn?.victim?.node?.uid || drainTimeOf(member) !== 'now') return true;
    const [schedule, rule] = await Promise.all([readSchedule(cluster), pools.drainRule(pool, member).catch(forbidden)]);
    return !(await whyNotDrained(cluster.kube, node, poolDrainTerms(schedule, operation, member), rule));
  }

  async function sendAway(lock: PoolLock, pool: Pool, member: Member, { replicas }: Victim): Promise<void> {
    const [{ ref }, { name, uid }] = [lock, member];
    const machines = await pools.management.core<Machine>('Machine', ref.namespace);
    cancellation().throwIfAborted();
    if (drainTimeOf(member) === 'afterHooks') await pools.annotate(ref, member, { [OWN_HOOK]: 'casement' });
    if (replicas === undefined) {
      // A conflict means that the name is now another machine's.
      await tolerating([409], machines.delete(name, { preconditions: { uid } }));
    } else {
      await machines.patch(name, { metadata: { uid, annotations: { [DELETE_MARK]: 'true' } } });
      await patchDeployment(pools, ref, pool, sizePatch(pool, replicas - 1, 0));
      await noteReplicas(lock, replicas - 1);
    }
  }

  /** One pass of a drain may begin only while the machine may be out of service. One that is deleted cannot come back. */
  async function prepareDrain(lock: PoolLock, victim: Victim) {
    const [{ turn, operation }, schedule, pool] = await Promise.all([
      lock.read(),
      readSchedule(cluster),
      pools.get(lock.ref),
    ]);
    const [found, member] = [await pools.changeNode(victim, () => undefined), memberOf(pool, victim)];
    if (
      !turn ||
      !member ||
      pauseOf(pool, member.machine) ||
      !(member.isDeleting || (await isPermitted(lock, turn, found)))
    )
      throw new CasementError('SlotLost', 'It must queue again.');
    if (turn.holdsSlot) await pools.changeNode(victim, (node) => slotLabelPatch(node, true));
    const policy = poolDrainTerms(schedule, operation, member);
    if (drainTimeOf(member) !== 'now') return { policy };
    const rule = await pools.drainRule(pool, member).catch(forbidden);
    return { node: await pools.changeNode(victim, cordonPatch), policy, rule };
  }

  return {
    /** Records the victim before anything is done to it, so that no later step can pick another. */
    choosePoolMachine: withPoolLock(engine, async (lock): Promise<Victim | undefined> => {
      const [record, pool, isHolder] = await Promise.all([lock.read(), pools.get(lock.ref), isGranted(lock)]);
      const { turn, queued } = record;
      if (turn?.victim && !isLeaving(pool, turn.victim)) return turn.victim;
      const holdsSlot = isHolder && (!!queued || !!turn?.holdsSlot);
      const next = await nextTurn(lock, record, pool, holdsSlot);
      await lock.update({
        turn: next ?? (turn && { ...turn, holdsSlot: turn.holdsSlot && isHolder }),
        queued: undefined,
      });
      await leaveQueue(engine, lock);
      return next?.victim;
    }),

    /** Drains the recorded victim. Returns `slotLost` when it may no longer be out of service. */
    drainPoolMachine: withPoolLock(engine, async (lock, progress: DrainProgress) => {
      const victim = (await lock.read()).turn?.victim;
      if (!victim) return SLOT_LOST;
      let latest: DrainRule | undefined;
      const prepare = async () => {
        const { rule, ...pass } = await prepareDrain(lock, victim);
        latest = rule;
        return pass;
      };
      const rule: DrainRule = (pod) => latest?.(pod) ?? { behavior: 'Skip' };
      const draining = { ...progress, nodeName: victim.node?.name ?? '', shown: lock.step, rule, prepare };
      return drainAWhile(cluster.kube, draining).catch((error: unknown) => {
        if (hasReason(error, 'SlotLost')) return SLOT_LOST;
        throw error;
      });
    }),

    /**
     * Deletes the recorded victim, or marks it and lowers replicas by one, or takes Casement's hook off it.
     * Does nothing if that is done or not due. Gives `drainAgain` if a pod has landed since the drain.
     */
    deletePoolMachine: withPoolLock(engine, (lock) =>
      retryingConflicts(async (): Promise<'drainAgain' | undefined> => {
        const [record, pool] = await Promise.all([lock.read(), pools.get(lock.ref)]);
        const victim = record.turn?.victim;
        const member = memberOf(pool, victim);
        if (!victim || !member || !(awaitsOwnDrain(member) || (await isStillDue(lock, record, pool, victim))))
          return undefined;
        if (!(await isDrained(pool, member, record))) return 'drainAgain';
        if (member.isDeleting) await pools.annotate(lock.ref, member, { [OWN_HOOK]: null });
        else await sendAway(lock, pool, member, victim);
        return undefined;
      }),
    ),

    /** Takes Casement's hook off every machine but the recorded victim. */
    unhookPoolMachines: withPoolLock(engine, async ({ ref, read }) => {
      const [{ turn }, { members }] = await Promise.all([read(), pools.get(ref)]);
      for (const member of members.filter((one) => hasOwnHook(one) && one.uid !== turn?.victim?.uid))
        await pools.annotate(ref, member, { [OWN_HOOK]: null });
    }),
  };
}
