import type { Pools } from '../../clients/pools/pools.js';
import type { Move, PoolRef } from '../../model/contract/pools.js';
import { instabilityOf, pauseOf, refusalOf } from '../../model/pools/cluster-api/preflight.js';
import { halt } from '../../model/pools/moves/disruption.js';
import { diskFaultsOf, replacementFaultsOf, type Supply } from '../../model/pools/moves/machine-resources.js';
import { nextMove } from '../../model/pools/moves/next-move.js';
import { surgeBefore } from '../../model/pools/moves/surge.js';
import type { Member, Pool } from '../../model/pools/pool.js';
import type { Operation, Turn } from '../../model/pools/record.js';

interface State {
  operation: Operation;
  turn?: Turn;
}

/** Returns the wait, halt or surge that must come before this machine is replaced, if there is one. */
function beforeReplacing(pool: Pool, supply: Supply, victim: Member, { operation, turn }: State): Move | undefined {
  const instability = instabilityOf(pool.deployment, supply.plane);
  if (instability) return { do: 'wait', patient: true, ...instability };
  const [fault] = replacementFaultsOf(pool, supply);
  if (fault) return halt(fault.reason, fault.message);
  return turn ? undefined : surgeBefore(pool, supply, victim, operation);
}

/** Halts if the machine runs Casement's own worker, and that fits on no other node. */
function keepForWorker({ name, ownWorker }: Member): Move | undefined {
  if (!ownWorker?.hasNoOtherNode) return undefined;
  return halt(
    'WorkerHasNoOtherNode',
    `${name} runs Casement's own pod ${ownWorker.pod}, which fits on no other node, so nothing would finish the change. ` +
      "Add or uncordon a Linux node, or change the chart's tolerations and nodeSelector so that the pod fits on one.",
  );
}

/**
 * Returns the next move. If that is a deletion, it first reads more objects to check that Cluster API would finish the
 * deletion and create the replacement.
 */
export async function decide(pools: Pools, ref: PoolRef, pool: Pool, state: State): Promise<Move> {
  const refusal = refusalOf(pool);
  const move = refusal ? halt(refusal.reason, refusal.message) : nextMove(pool, state.operation, state.turn);
  const victim = 'uid' in move && pool.members.find(({ uid }) => uid === move.uid);
  if (!victim) return move;
  if (!victim.node) await pools.assertServed(pool.deployment.spec.clusterName, ref.namespace);
  const [supply, server] = await Promise.all([
    pools.supply(ref, pool, pool.revision),
    pools.management.get(victim.machine.spec.infrastructureRef, ref.namespace),
  ]);
  const pause = pauseOf({}, undefined, server);
  if (pause) return { do: 'wait', patient: true, ...pause };
  if (move.do === 'replace') return beforeReplacing(pool, supply, victim, state) ?? keepForWorker(victim) ?? move;
  const [fault] = diskFaultsOf(supply);
  return fault ? halt(fault.reason, fault.message) : (keepForWorker(victim) ?? move);
}
