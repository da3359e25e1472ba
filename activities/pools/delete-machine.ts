// The activities that take one machine out of a pool: they choose it, drain it, and delete it or return it to service.

import { retryingConflicts, tolerating } from '../../clients/kube/errors.js';
import { poolHolder } from '../../model/contract/pools.js';
import { cordonPatch, slotLabelPatch, uncordonPatch } from '../../model/kubernetes/node.js';
import type { Node } from '../../model/kubernetes/objects.js';
import { awaitsOwnDrain, hasOwnHook, OWN_HOOK, whenToDrain } from '../../model/pools/cluster-api/drain-rules.js';
import { DELETE_MACHINE_ANNOTATION } from '../../model/pools/cluster-api/objects.js';
import { findPause } from '../../model/pools/cluster-api/preflight.js';
import {
  beginDisruption,
  disruptionWait,
  isUnchangedSinceDrain,
  memberToDelete,
  undeletedMachine,
} from '../../model/pools/moves/disruption.js';
import { sizePatch } from '../../model/pools/moves/rollout-state.js';
import { findMember, type Member, type Pool } from '../../model/pools/pool.js';
import type { MachineDisruption, MachineToDelete, PoolRecord } from '../../model/pools/record.js';
import { poolDrainOptions } from '../../model/pools/schedule.js';
import { CasementError, ignoring } from '../../model/util/errors.js';
import { cancellation, type Engine } from '../common/activity.js';
import { evictForAWhile, type DrainProgress } from '../drain/drain.js';
import { whyNotDrained } from '../drain/read.js';
import { forbidden, withPoolLock, type PoolLock } from './lock.js';
import { patchDeployment, readNextMove, recordReplicas } from './moves.js';
import { leaveQueue, readSchedule } from './slot.js';

const SLOT_LOST = { state: 'slotLost' } as const;

const isGranted = async ({ pools, ref }: PoolLock) => (await pools.cluster.slots.holders()).includes(poolHolder(ref));

/** Only a machine without a Node needs no slot, because a Node that seems down may still be running pods. */
async function mayDisrupt(lock: PoolLock, disruption: MachineDisruption, node: Node | undefined): Promise<boolean> {
  if (disruption.holdsSlot && (await isGranted(lock))) return true;
  await lock.update((now) => ({ disruption: now.disruption && { ...now.disruption, holdsSlot: false } }));
  return node === undefined;
}

async function nextDisruption(lock: PoolLock, { operation, disruption }: PoolRecord, pool: Pool, holdsSlot: boolean) {
  const move = operation && (await readNextMove(lock.pools, lock.ref, pool, { operation, disruption }));
  const member = memberToDelete(pool, move);
  if (!member || (member.node && !holdsSlot)) return undefined;
  return beginDisruption(pool, member, { removes: move?.do === 'remove', holdsSlot, after: disruption });
}

/** Decides again, and says whether the recorded machine is still the one to delete. */
async function isStillChosen(lock: PoolLock, { operation, disruption }: PoolRecord, pool: Pool, member: Member) {
  if (!operation || !disruption?.machineToDelete || !isUnchangedSinceDrain(pool, disruption.machineToDelete))
    return false;
  const before = { ...disruption, machineToDelete: undefined };
  const state = { operation, disruption: disruptionWait(pool, before) && before };
  const move = await readNextMove(lock.pools, lock.ref, pool, state);
  const wanted = disruption.machineToDelete.replicas === undefined ? 'replace' : 'remove';
  return move.do === wanted && move.uid === member.uid && mayDisrupt(lock, disruption, member.node);
}

/** Checks the drain a last time, because Cluster API ignores a remaining pod's budget after its own drain timeout. */
async function isDrained({ pools }: PoolLock, record: PoolRecord, pool: Pool, member: Member): Promise<boolean> {
  const { node } = member;
  const recorded = record.disruption?.machineToDelete?.node;
  if (!node || node.metadata.uid !== recorded?.uid || whenToDrain(member) !== 'now') return true;
  const { cluster } = pools;
  const [schedule, rule] = await Promise.all([readSchedule(cluster), pools.drainRule(pool, member).catch(forbidden)]);
  return !(await whyNotDrained(cluster.kube, node, poolDrainOptions(schedule, record, member), rule));
}

async function startDeletion(lock: PoolLock, pool: Pool, member: Member, { name, uid, replicas }: MachineToDelete) {
  const machines = await lock.pools.management.core('Machine', lock.ref.namespace);
  cancellation().throwIfAborted();
  if (whenToDrain(member) === 'afterHooks') await lock.pools.annotate(lock.ref, member, OWN_HOOK, 'casement');
  if (replicas === undefined) {
    // A conflict means that another Machine has the name now.
    await tolerating([409], machines.delete(name, { preconditions: { uid } }));
  } else {
    await machines.patch(name, { metadata: { uid, annotations: { [DELETE_MACHINE_ANNOTATION]: 'true' } } });
    await patchDeployment(lock, pool, sizePatch(pool, replicas - 1, 0));
    await recordReplicas(lock, replicas - 1);
  }
}

/** Cordons the node before each pass of the drain. The pool needs its slot only until the Machine is deleted. */
async function prepareDrain(lock: PoolLock, machineToDelete: MachineToDelete) {
  const { pools, ref } = lock;
  const [record, schedule, pool] = await Promise.all([lock.read(), readSchedule(pools.cluster), pools.get(ref)]);
  const { disruption } = record;
  const found = await pools.changeNode(machineToDelete, () => undefined);
  const member = findMember(pool, machineToDelete);
  const isActive = disruption && member && !findPause(pool, member);
  if (!isActive || !(member.isDeleting || (await mayDisrupt(lock, disruption, found))))
    throw new CasementError('SlotLost', `Pool ${ref.pool} is paused or has lost its slot, so it queues again.`);
  if (disruption.holdsSlot) await pools.changeNode(machineToDelete, (node) => slotLabelPatch(node, true));
  const policy = poolDrainOptions(schedule, record, member);
  if (whenToDrain(member) !== 'now') return { policy };
  const rule = await pools.drainRule(pool, member).catch(forbidden);
  return { node: await pools.changeNode(machineToDelete, cordonPatch), policy, rule };
}

/** Undoes the preparations to delete a machine. It removes only the annotations and the cordon that Casement added. */
async function returnToService({ pools, ref }: PoolLock, pool: Pool | undefined, machine: MachineToDelete) {
  const member = pool && findMember(pool, machine);
  if (member?.isMarkedForDeletion && machine.wasMarked === false)
    await pools.annotate(ref, machine, DELETE_MACHINE_ANNOTATION, null);
  // A Machine may still exist after its MachineDeployment is gone.
  if (!member || hasOwnHook(member)) await pools.annotate(ref, machine, OWN_HOOK, null);
  await pools.changeNode(machine, (node) => uncordonPatch(node, 'own'));
  await pools.changeNode(machine, (node) => slotLabelPatch(node, false));
}

/** Returns an undeleted machine to service, and releases the slot if the disruption is over or the pool is gone. */
export async function endDisruptionIfOver(lock: PoolLock): Promise<void> {
  const { disruption } = await lock.read();
  if (disruption) {
    const pool = await lock.pools.find(lock.ref);
    const kept = pool ? undeletedMachine(pool, disruption) : disruption.machineToDelete;
    if (kept) await returnToService(lock, pool, kept);
    const left = { machineToDelete: kept ? undefined : disruption.machineToDelete };
    const isOpen = pool && disruptionWait(pool, { ...disruption, ...left });
    await lock.update((now) => ({ disruption: isOpen && now.disruption && { ...now.disruption, ...left } }));
  }
  await leaveQueue(lock);
}

export const deleteMachineActivities = (engine: Engine) => ({
  /** Chooses the machine to delete. It is recorded before anything else, so that no later step can choose another. */
  choosePoolMachine: withPoolLock(engine, async (lock): Promise<MachineToDelete | undefined> => {
    const [record, pool, isHolder] = await Promise.all([lock.read(), lock.pools.get(lock.ref), isGranted(lock)]);
    const { disruption, queued } = record;
    const chosen = undeletedMachine(pool, disruption);
    if (chosen) return chosen;
    const next = await nextDisruption(lock, record, pool, isHolder && (!!queued || !!disruption?.holdsSlot));
    await lock.update({
      disruption: next ?? (disruption && { ...disruption, holdsSlot: disruption.holdsSlot && isHolder }),
      queued: undefined,
    });
    await leaveQueue(lock);
    return next?.machineToDelete;
  }),

  /** Drains the recorded machine. Returns `slotLost` if that must not be out of service any more. */
  drainPoolMachine: withPoolLock(engine, async (lock, progress: DrainProgress) => {
    const machineToDelete = (await lock.read()).disruption?.machineToDelete;
    if (!machineToDelete) return SLOT_LOST;
    const prepare = () => prepareDrain(lock, machineToDelete);
    const draining = { ...progress, nodeName: machineToDelete.node?.name ?? '', shown: lock.step, prepare };
    return (await ignoring(['SlotLost'], evictForAWhile(lock.pools.cluster.kube, draining))) ?? SLOT_LOST;
  }),

  /**
   * Deletes the recorded machine, or marks it and lowers replicas by one, or removes Casement's pre-drain hook from it.
   * It does nothing if that is done or no longer right. Returns `drainAgain` if a pod has arrived since the drain.
   */
  deletePoolMachine: withPoolLock(engine, (lock) =>
    retryingConflicts(async (): Promise<'drainAgain' | undefined> => {
      const [record, pool] = await Promise.all([lock.read(), lock.pools.get(lock.ref)]);
      const machineToDelete = record.disruption?.machineToDelete;
      const member = findMember(pool, machineToDelete);
      if (!machineToDelete || !member) return undefined;
      if (!awaitsOwnDrain(member) && !(await isStillChosen(lock, record, pool, member))) return undefined;
      if (!(await isDrained(lock, record, pool, member))) return 'drainAgain';
      if (member.isDeleting) await lock.pools.annotate(lock.ref, member, OWN_HOOK, null);
      else await startDeletion(lock, pool, member, machineToDelete);
      return undefined;
    }),
  ),

  /** Removes Casement's pre-drain hook from every machine but the recorded one. */
  unhookPoolMachines: withPoolLock(engine, async ({ pools, ref, read }) => {
    const [{ disruption }, { members }] = await Promise.all([read(), pools.get(ref)]);
    for (const member of members.filter((one) => hasOwnHook(one) && one.uid !== disruption?.machineToDelete?.uid))
      await pools.annotate(ref, member, OWN_HOOK, null);
  }),

  endPoolDisruption: withPoolLock(engine, endDisruptionIfOver),
});
