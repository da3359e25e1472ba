import type { Pools } from '../../clients/pools/pools.js';
import type { Move, PoolRef } from '../../model/contract/pools.js';
import { checkControlPlaneStable, checkMayChange, findPause } from '../../model/pools/cluster-api/preflight.js';
import { halt } from '../../model/pools/moves/disruption.js';
import { diskErrors, replacementErrors, type MachineResources } from '../../model/pools/moves/machine-resources.js';
import { nextMove } from '../../model/pools/moves/next-move.js';
import { surgeBefore } from '../../model/pools/moves/surge.js';
import type { Member, Pool } from '../../model/pools/pool.js';
import type { MachineDisruption, PoolOperation } from '../../model/pools/record.js';

interface State {
  operation: PoolOperation;
  disruption?: MachineDisruption;
}

/** Returns the wait, halt or surge that must come before this machine is replaced, if there is one. */
function beforeReplacing(
  pool: Pool,
  resources: MachineResources,
  machineToDelete: Member,
  { operation, disruption }: State,
): Move | undefined {
  const instability = checkControlPlaneStable(pool.deployment, resources.controlPlane);
  if (instability) return { do: 'wait', noDeadline: true, ...instability };
  const [error] = replacementErrors(pool, resources);
  if (error) return halt(error.reason, error.message);
  return disruption ? undefined : surgeBefore(pool, resources, machineToDelete, operation);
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
export async function readNextMove(pools: Pools, ref: PoolRef, pool: Pool, state: State): Promise<Move> {
  const refusal = checkMayChange(pool);
  const move = refusal ? halt(refusal.reason, refusal.message) : nextMove(pool, state.operation, state.disruption);
  const machineToDelete = 'uid' in move && pool.members.find(({ uid }) => uid === move.uid);
  if (!machineToDelete) return move;
  if (!machineToDelete.node) await pools.assertServed(pool.deployment.spec.clusterName, ref.namespace);
  const [resources, infraMachine] = await Promise.all([
    pools.machineResources(ref, pool, pool.revision),
    pools.management.get(machineToDelete.machine.spec.infrastructureRef, ref.namespace),
  ]);
  const pause = findPause({}, undefined, infraMachine);
  if (pause) return { do: 'wait', noDeadline: true, ...pause };
  if (move.do === 'replace')
    return beforeReplacing(pool, resources, machineToDelete, state) ?? keepForWorker(machineToDelete) ?? move;
  const [error] = diskErrors(resources);
  return error ? halt(error.reason, error.message) : (keepForWorker(machineToDelete) ?? move);
}
