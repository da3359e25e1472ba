// Ends a pool's disruption: returns its machine to service, leaves the queue and releases the slot.

import { slotLabelPatch, uncordonPatch } from '../../model/kubernetes/node.js';
import { hasOwnHook, OWN_HOOK } from '../../model/pools/cluster-api/drain-rules.js';
import { DELETE_MACHINE_ANNOTATION } from '../../model/pools/cluster-api/objects.js';
import { disruptionWait, findMember, isDeletionCommitted } from '../../model/pools/moves/disruption.js';
import { isMarkedForDeletion, type Pool } from '../../model/pools/pool.js';
import type { MachineToDelete } from '../../model/pools/record.js';
import type { PoolEngine } from './engine.js';
import type { PoolLock } from './lock.js';

/** Leaves the queue for a slot, and releases a slot that no disruption needs. */
export async function leaveQueue({ pools, runs }: PoolEngine, lock: PoolLock): Promise<void> {
  await lock.update({ queued: undefined });
  if (await pools.dropSlot(lock.ref)) await runs.wakeMutex();
}

/** Undoes the preparations to delete a machine. It removes only the annotations and the cordon that Casement added. */
async function returnToService(
  { pools }: PoolEngine,
  { ref }: PoolLock,
  pool: Pool | undefined,
  machineToDelete: MachineToDelete,
): Promise<void> {
  const member = pool && findMember(pool, machineToDelete);
  if (member && isMarkedForDeletion(member) && machineToDelete.wasMarked === false)
    await pools.annotate(ref, machineToDelete, { [DELETE_MACHINE_ANNOTATION]: null });
  // A Machine may still exist after its MachineDeployment is gone.
  if (!member || hasOwnHook(member)) await pools.annotate(ref, machineToDelete, { [OWN_HOOK]: null });
  await pools.changeNode(machineToDelete, (node) => uncordonPatch(node, 'own'));
  await pools.changeNode(machineToDelete, (node) => slotLabelPatch(node, false));
}

/**
 * Returns the machine to service if its deletion has not begun. It releases the slot if the disruption is over, or if
 * the pool has been deleted.
 */
export async function endDisruptionIfOver(engine: PoolEngine, lock: PoolLock): Promise<void> {
  const { disruption } = await lock.read();
  if (disruption) {
    const pool = await engine.pools.find(lock.ref);
    const { machineToDelete } = disruption;
    const stays = machineToDelete && !(pool && isDeletionCommitted(pool, machineToDelete));
    if (stays) await returnToService(engine, lock, pool, machineToDelete);
    const left = { machineToDelete: stays ? undefined : machineToDelete };
    const isOver = !pool || !disruptionWait(pool, { ...disruption, ...left });
    await lock.update((now) => ({
      disruption: now.disruption && !isOver ? { ...now.disruption, ...left } : undefined,
    }));
  }
  await leaveQueue(engine, lock);
}
