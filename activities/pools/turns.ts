// Taking one machine out: the choice, the drain and the deletion, each a step of its own.

import { retryingConflicts, tolerating } from '../../clients/kube/errors.js';
import { holderOf } from '../../model/contract/pools.js';
import type { DrainRule } from '../../model/drain/eviction.js';
import { cordonPatch, slotLabelPatch } from '../../model/kubernetes/node.js';
import type { Node } from '../../model/kubernetes/objects.js';
import { DELETE_MARK, type Machine } from '../../model/pools/cluster-api.js';
import { awaitsOwnDrain, drainTimeOf, hasOwnHook, OWN_HOOK } from '../../model/pools/drain-rules.js';
import type { Member, Pool } from '../../model/pools/pool.js';
import { pauseOf } from '../../model/pools/preflight.js';
import type { PoolRecord, Turn, Victim } from '../../model/pools/record.js';
import { poolDrainTerms } from '../../model/pools/schedule.js';
import { sizePatch } from '../../model/pools/surge.js';
import { isAsDrained, isLeaving, memberOf, pendingOf, turnFor } from '../../model/pools/turn.js';
import { CasementError, hasReason } from '../../model/util/errors.js';
import { drainAWhile } from '../drain/drain.js';
import { whyNotDrained } from '../drain/read.js';
import { cancellation } from '../shared/activity.js';
import { decide } from './decide.js';
import { forbidden, onPool, type Claim, type PoolEngine } from './engine.js';
import { noteReplicas, patchDeployment } from './moves.js';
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

  /** The last look. A pod that is left to Cluster API would lose its budget at the Machine's drain timeout. */
  async function isDrained(pool: Pool, member: Member, { operation, turn }: PoolRecord): Promise<boolean> {
    const { node } = member;
    if (!node || node.metadata.uid !== turn?.victim?.node?.uid || drainTimeOf(member) !== 'now') return true;
    const [schedule, rule] = await Promise.all([readSchedule(cluster), pools.drainRule(pool, member).catch(forbidden)]);
    return !(await whyNotDrained(cluster.kube, node, poolDrainTerms(schedule, operation, member), rule));
  }

  async function sendAway(claim: Claim, pool: Pool, member: Member, { replicas }: Victim): Promise<void> {
    const [{ ref }, { name, uid }] = [claim, member];
    const machines = await pools.management.core<Machine>('Machine', ref.namespace);
    cancellation().throwIfAborted();
    if (drainTimeOf(member) === 'afterHooks') await pools.annotate(ref, member, { [OWN_HOOK]: 'casement' });
    if (replicas === undefined) {
      // A conflict means that the name is now another machine's.
      await tolerating([409], machines.delete(name, { preconditions: { uid } }));
    } else {
      await machines.patch(name, { metadata: { uid, annotations: { [DELETE_MARK]: 'true' } } });
      await patchDeployment(pools, ref, pool, sizePatch(pool, replicas - 1, 0));
      await noteReplicas(claim, replicas - 1);
    }
  }

  /** One pass of a drain may begin only while the machine may be out of service. One that is deleted cannot come back. */
  async function prepareDrain(claim: Claim, victim: Victim) {
    const [{ turn, operation }, schedule, pool] = await Promise.all([
      claim.read(),
      readSchedule(cluster),
      pools.get(claim.ref),
    ]);
    const [found, member] = [await pools.changeNode(victim, () => undefined), memberOf(pool, victim)];
    if (
      !turn ||
      !member ||
      pauseOf(pool, member.machine) ||
      !(member.isDeleting || (await isPermitted(claim, turn, found)))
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

    /** Drains the recorded victim. Gives `undefined` when it may no longer be out of service. */
    drainPoolMachine: onPool(engine, async (claim, elapsedMs: number, known?: string[]) => {
      const victim = (await claim.read()).turn?.victim;
      if (!victim) return undefined;
      let latest: DrainRule | undefined;
      const prepare = async () => {
        const { rule, ...pass } = await prepareDrain(claim, victim);
        latest = rule;
        return pass;
      };
      const rule: DrainRule = (pod) => latest?.(pod) ?? { behavior: 'Skip' };
      const draining = { nodeName: victim.node?.name ?? '', shown: claim.step, elapsedMs, known, rule, prepare };
      return drainAWhile(cluster.kube, draining).catch((error: unknown) => {
        if (hasReason(error, 'SlotLost')) return undefined;
        throw error;
      });
    }),

    /**
     * Deletes the recorded victim, or marks it and lowers replicas by one, or takes Casement's hook off it.
     * Does nothing if that is done or not due. Gives `drainAgain` if a pod has landed since the drain.
     */
    deletePoolMachine: onPool(engine, (claim) =>
      retryingConflicts(async (): Promise<'drainAgain' | undefined> => {
        const [record, pool] = await Promise.all([claim.read(), pools.get(claim.ref)]);
        const victim = record.turn?.victim;
        const member = memberOf(pool, victim);
        if (!victim || !member || !(awaitsOwnDrain(member) || (await isStillDue(claim, record, pool, victim))))
          return undefined;
        if (!(await isDrained(pool, member, record))) return 'drainAgain';
        if (member.isDeleting) await pools.annotate(claim.ref, member, { [OWN_HOOK]: null });
        else await sendAway(claim, pool, member, victim);
        return undefined;
      }),
    ),

    /** Takes Casement's hook off every machine but the recorded victim. */
    unhookPoolMachines: onPool(engine, async ({ ref, read }) => {
      const [{ turn }, { members }] = await Promise.all([read(), pools.get(ref)]);
      for (const member of members.filter((one) => hasOwnHook(one) && one.uid !== turn?.victim?.uid))
        await pools.annotate(ref, member, { [OWN_HOOK]: null });
    }),
  };
}
