// The activities that take one machine out of a pool: they choose it, drain it and delete it.

import { retryingConflicts, tolerating } from '../../clients/kube/errors.js';
import { poolHolder } from '../../model/contract/pools.js';
import type { DrainRule } from '../../model/drain/eviction.js';
import { cordonPatch, slotLabelPatch } from '../../model/kubernetes/node.js';
import type { Node } from '../../model/kubernetes/objects.js';
import { awaitsOwnDrain, hasOwnHook, OWN_HOOK, whenToDrain } from '../../model/pools/cluster-api/drain-rules.js';
import { DELETE_MACHINE_ANNOTATION, type CapiMachine } from '../../model/pools/cluster-api/objects.js';
import { findPause } from '../../model/pools/cluster-api/preflight.js';
import {
  beginDisruption,
  disruptionWait,
  findMember,
  isDeletionCommitted,
  isUnchangedSinceDrain,
} from '../../model/pools/moves/disruption.js';
import { poolDrainTerms } from '../../model/pools/moves/schedule.js';
import { sizePatch } from '../../model/pools/moves/surge.js';
import type { Member, Pool } from '../../model/pools/pool.js';
import type { MachineDisruption, MachineToDelete, PoolRecord } from '../../model/pools/record.js';
import { CasementError, hasReason } from '../../model/util/errors.js';
import { evictForAWhile, type DrainProgress } from '../drain/drain.js';
import { whyNotDrained } from '../drain/read.js';
import { cancellation } from '../common/activity.js';
import { leaveQueue } from './end-disruption.js';
import { forbidden, type PoolEngine } from './engine.js';
import { withPoolLock, type PoolLock } from './lock.js';
import { patchDeployment, recordReplicas } from './moves.js';
import { readNextMove } from './next-move.js';
import { readSchedule } from './slot.js';

const SLOT_LOST = { state: 'slotLost' } as const;

export function deleteMachineActivities(engine: PoolEngine) {
  const { pools } = engine;
  const { cluster } = pools;

  const isGranted = async ({ ref }: PoolLock) => (await cluster.slots.holders()).includes(poolHolder(ref));

  /**
   * Says whether the machine may be out of service. Only one without a Node needs no slot, because a Node that seems
   * down may still be running pods.
   */
  async function isPermitted(lock: PoolLock, disruption: MachineDisruption, node: Node | undefined): Promise<boolean> {
    if (disruption.holdsSlot && (await isGranted(lock))) return true;
    await lock.update((now) => ({ disruption: now.disruption && { ...now.disruption, holdsSlot: false } }));
    return node === undefined;
  }

  async function nextDisruption(
    { ref }: PoolLock,
    { operation, disruption }: PoolRecord,
    pool: Pool,
    holdsSlot: boolean,
  ) {
    const move = operation && (await readNextMove(pools, ref, pool, { operation, disruption }));
    if (move?.do !== 'replace' && move?.do !== 'remove') return undefined;
    const member = pool.members.find(({ uid }) => uid === move.uid);
    const how = { removes: move.do === 'remove', holdsSlot, after: disruption };
    return member && (holdsSlot || !move.hasNode) ? beginDisruption(pool, member, how) : undefined;
  }

  /** Decides again, and says whether the same machine is still the one to delete. */
  async function isStillChosen(
    lock: PoolLock,
    { operation, disruption }: PoolRecord,
    pool: Pool,
    machineToDelete: MachineToDelete,
  ) {
    if (!operation || !disruption || !isUnchangedSinceDrain(pool, machineToDelete)) return false;
    const before = { ...disruption, machineToDelete: undefined };
    const move = await readNextMove(pools, lock.ref, pool, {
      operation,
      disruption: disruptionWait(pool, before) && before,
    });
    const wanted = machineToDelete.replicas === undefined ? 'replace' : 'remove';
    return (
      move.do === wanted &&
      move.uid === machineToDelete.uid &&
      isPermitted(lock, disruption, findMember(pool, machineToDelete)?.node)
    );
  }

  /**
   * Checks for the last time that the node has no pods to evict. Cluster API would ignore a remaining pod's disruption
   * budget after the Machine's drain timeout.
   */
  async function isDrained(pool: Pool, member: Member, { operation, disruption }: PoolRecord): Promise<boolean> {
    const { node } = member;
    if (!node || node.metadata.uid !== disruption?.machineToDelete?.node?.uid || whenToDrain(member) !== 'now')
      return true;
    const [schedule, rule] = await Promise.all([readSchedule(cluster), pools.drainRule(pool, member).catch(forbidden)]);
    return !(await whyNotDrained(cluster.kube, node, poolDrainTerms(schedule, operation, member), rule));
  }

  async function startDeletion(
    lock: PoolLock,
    pool: Pool,
    member: Member,
    { replicas }: MachineToDelete,
  ): Promise<void> {
    const [{ ref }, { name, uid }] = [lock, member];
    const machines = await pools.management.core<CapiMachine>('Machine', ref.namespace);
    cancellation().throwIfAborted();
    if (whenToDrain(member) === 'afterHooks') await pools.annotate(ref, member, { [OWN_HOOK]: 'casement' });
    if (replicas === undefined) {
      // A conflict means that another Machine has the name now.
      await tolerating([409], machines.delete(name, { preconditions: { uid } }));
    } else {
      await machines.patch(name, { metadata: { uid, annotations: { [DELETE_MACHINE_ANNOTATION]: 'true' } } });
      await patchDeployment(pools, ref, pool, sizePatch(pool, replicas - 1, 0));
      await recordReplicas(lock, replicas - 1);
    }
  }

  /**
   * Cordons the node before a pass of the drain. It throws `SlotLost` if the pool is paused, or if it has lost its slot
   * before the Machine was deleted.
   */
  async function prepareDrain(lock: PoolLock, machineToDelete: MachineToDelete) {
    const [{ disruption, operation }, schedule, pool] = await Promise.all([
      lock.read(),
      readSchedule(cluster),
      pools.get(lock.ref),
    ]);
    const [found, member] = [
      await pools.changeNode(machineToDelete, () => undefined),
      findMember(pool, machineToDelete),
    ];
    if (
      !disruption ||
      !member ||
      findPause(pool, member.machine) ||
      !(member.isDeleting || (await isPermitted(lock, disruption, found)))
    )
      throw new CasementError('SlotLost', `Pool ${lock.ref.pool} is paused or has lost its slot, so it queues again.`);
    if (disruption.holdsSlot) await pools.changeNode(machineToDelete, (node) => slotLabelPatch(node, true));
    const policy = poolDrainTerms(schedule, operation, member);
    if (whenToDrain(member) !== 'now') return { policy };
    const rule = await pools.drainRule(pool, member).catch(forbidden);
    return { node: await pools.changeNode(machineToDelete, cordonPatch), policy, rule };
  }

  return {
    /**
     * Chooses the machine to delete. It is recorded before anything is done to it, so that no later step can choose
     * another.
     */
    choosePoolMachine: withPoolLock(engine, async (lock): Promise<MachineToDelete | undefined> => {
      const [record, pool, isHolder] = await Promise.all([lock.read(), pools.get(lock.ref), isGranted(lock)]);
      const { disruption, queued } = record;
      if (disruption?.machineToDelete && !isDeletionCommitted(pool, disruption.machineToDelete))
        return disruption.machineToDelete;
      const holdsSlot = isHolder && (!!queued || !!disruption?.holdsSlot);
      const next = await nextDisruption(lock, record, pool, holdsSlot);
      await lock.update({
        disruption: next ?? (disruption && { ...disruption, holdsSlot: disruption.holdsSlot && isHolder }),
        queued: undefined,
      });
      await leaveQueue(engine, lock);
      return next?.machineToDelete;
    }),

    /** Drains the recorded machine. Returns `slotLost` if that must not be out of service any more. */
    drainPoolMachine: withPoolLock(engine, async (lock, progress: DrainProgress) => {
      const machineToDelete = (await lock.read()).disruption?.machineToDelete;
      if (!machineToDelete) return SLOT_LOST;
      let latest: DrainRule | undefined;
      const prepare = async () => {
        const { rule, ...pass } = await prepareDrain(lock, machineToDelete);
        latest = rule;
        return pass;
      };
      const rule: DrainRule = (pod) => latest?.(pod) ?? { behavior: 'Skip' };
      const draining = { ...progress, nodeName: machineToDelete.node?.name ?? '', shown: lock.step, rule, prepare };
      return evictForAWhile(cluster.kube, draining).catch((error: unknown) => {
        if (hasReason(error, 'SlotLost')) return SLOT_LOST;
        throw error;
      });
    }),

    /**
     * Deletes the recorded machine, or marks it and lowers replicas by one, or removes Casement's pre-drain hook from
     * it. It does nothing if that is already done or no longer right. Returns `drainAgain` if a pod has arrived since
     * the drain.
     */
    deletePoolMachine: withPoolLock(engine, (lock) =>
      retryingConflicts(async (): Promise<'drainAgain' | undefined> => {
        const [record, pool] = await Promise.all([lock.read(), pools.get(lock.ref)]);
        const machineToDelete = record.disruption?.machineToDelete;
        const member = findMember(pool, machineToDelete);
        if (
          !machineToDelete ||
          !member ||
          !(awaitsOwnDrain(member) || (await isStillChosen(lock, record, pool, machineToDelete)))
        )
          return undefined;
        if (!(await isDrained(pool, member, record))) return 'drainAgain';
        if (member.isDeleting) await pools.annotate(lock.ref, member, { [OWN_HOOK]: null });
        else await startDeletion(lock, pool, member, machineToDelete);
        return undefined;
      }),
    ),

    /** Removes Casement's pre-drain hook from every machine but the recorded one. */
    unhookPoolMachines: withPoolLock(engine, async ({ ref, read }) => {
      const [{ disruption }, { members }] = await Promise.all([read(), pools.get(ref)]);
      for (const member of members.filter((one) => hasOwnHook(one) && one.uid !== disruption?.machineToDelete?.uid))
        await pools.annotate(ref, member, { [OWN_HOOK]: null });
    }),
  };
}
