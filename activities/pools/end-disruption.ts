// How a pool gives back its place in the queue, its machine and its slot.

import { slotLabelPatch, uncordonPatch } from '../../model/kubernetes/node.js';
import { hasOwnHook, OWN_HOOK } from '../../model/pools/cluster-api/drain-rules.js';
import { DELETE_MARK } from '../../model/pools/cluster-api/objects.js';
import { isLeaving, memberOf, pendingOf } from '../../model/pools/moves/disruption.js';
import { isMarked, type Pool } from '../../model/pools/pool.js';
import type { Victim } from '../../model/pools/record.js';
import type { PoolEngine } from './engine.js';
import type { PoolLock } from './lock.js';

/** Also gives back a slot that no turn needs. */
export async function leaveQueue({ pools, runs }: PoolEngine, lock: PoolLock): Promise<void> {
  await lock.update({ queued: undefined });
  if (await pools.dropSlot(lock.ref)) await runs.wakeMutex();
}

/** Takes away only Casement's own mark, hook and cordon. */
async function spare({ pools }: PoolEngine, { ref }: PoolLock, pool: Pool | undefined, victim: Victim): Promise<void> {
  const member = pool && memberOf(pool, victim);
  if (member && isMarked(member) && victim.wasMarked === false)
    await pools.annotate(ref, victim, { [DELETE_MARK]: null });
  // A Machine may outlast its deployment.
  if (!member || hasOwnHook(member)) await pools.annotate(ref, victim, { [OWN_HOOK]: null });
  await pools.changeNode(victim, (node) => uncordonPatch(node, 'own'));
  await pools.changeNode(victim, (node) => slotLabelPatch(node, false));
}

/** A machine that can still stay does. The slot goes when the outage is over, or the pool has itself been deleted. */
export async function settleTurn(engine: PoolEngine, lock: PoolLock): Promise<void> {
  const { turn } = await lock.read();
  if (turn) {
    const pool = await engine.pools.find(lock.ref);
    const { victim } = turn;
    const stays = victim && !(pool && isLeaving(pool, victim));
    if (stays) await spare(engine, lock, pool, victim);
    const left = { victim: stays ? undefined : victim };
    const isOver = !pool || !pendingOf(pool, { ...turn, ...left });
    await lock.update((now) => ({ turn: now.turn && !isOver ? { ...now.turn, ...left } : undefined }));
  }
  await leaveQueue(engine, lock);
}
