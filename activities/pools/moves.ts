// The activities that find a pool's next move, and that make the moves which take no machine out of service.

import { named } from '../../clients/cluster/nodes.js';
import { waitForResult, watchChanges } from '../../clients/kube/changes.js';
import { retryingConflicts } from '../../clients/kube/errors.js';
import { poolSelector, type Pools } from '../../clients/pools/pools.js';
import { pollMs, sliceMs } from '../../model/contract/pacing.js';
import { haltOn, waitWithoutDeadline, type Move, type PoolRef } from '../../model/contract/pools.js';
import { minReadyMs } from '../../model/pools/cluster-api/objects.js';
import { checkMayChange, checkPaused } from '../../model/pools/cluster-api/preflight.js';
import { cleanupMove, memberToDelete } from '../../model/pools/moves/disruption.js';
import { nextMove, unlessOverdue } from '../../model/pools/moves/next-move.js';
import { movePatch } from '../../model/pools/moves/rollout-state.js';
import { keepForWorker } from '../../model/pools/own-worker.js';
import { needsRepointing, type Pool } from '../../model/pools/pool.js';
import { withReplicasAt, type MachineDisruption, type PoolOperation } from '../../model/pools/record.js';
import { beforeReplacing, diskErrors } from '../../model/pools/resources.js';
import { poolWaitReason } from '../../model/pools/schedule.js';
import { mergeJson } from '../../model/util/json.js';
import { cancellation, type Engine } from '../common/activity.js';
import { withPoolLock, type PoolLock } from './lock.js';
import { readSchedule } from './slot.js';

const POLL_MS = 2000;
/** A new wait is reported only after this time, because a machine passes through most states faster. */
const QUIET_MS = 1500;

type OperationState = { operation: PoolOperation; disruption?: MachineDisruption };

/** Returns the next move. Before a deletion, it checks that Cluster API would finish it and create the replacement. */
export async function readNextMove(pools: Pools, ref: PoolRef, pool: Pool, state: OperationState): Promise<Move> {
  const move = haltOn(checkMayChange(pool)) ?? nextMove(pool, state.operation, state.disruption);
  const member = memberToDelete(pool, move);
  if (!member) return move;
  if (!member.node) await pools.assertServed(pool.deployment.spec.clusterName, ref.namespace);
  const [resources, infraMachine] = await Promise.all([
    pools.machineResources(ref, pool),
    pools.management.get(member.machine.spec.infrastructureRef, ref.namespace),
  ]);
  return (
    waitWithoutDeadline(checkPaused(infraMachine?.kind ?? 'Server', infraMachine)) ??
    (move.do === 'replace' ? beforeReplacing(pool, resources, member, state) : haltOn(diskErrors(resources)[0])) ??
    keepForWorker(member.name, member.ownWorker) ??
    move
  );
}

/** Patches the MachineDeployment. The patch fails with a conflict if that has changed since the move was decided. */
export async function patchDeployment({ pools, ref }: PoolLock, { deployment }: Pool, patch: object) {
  const guard = { metadata: { resourceVersion: deployment.metadata.resourceVersion } };
  await (await pools.management.core('MachineDeployment', ref.namespace)).patch(ref.pool, mergeJson(patch, guard));
}

/** Changes the operation that is stored now, because "pool resume" may have given it new options. */
const updateOperation = (lock: PoolLock, change: (operation: PoolOperation) => PoolOperation) =>
  lock.update(({ operation }) => ({ operation: operation && change(operation) }));

export const recordReplicas = (lock: PoolLock, replicas: number) =>
  updateOperation(lock, (operation) => withReplicasAt(operation, replicas));

export const moveActivities = (engine: Engine) => ({
  /** Returns when there is something to do, when the wait's message changes, or after a while. */
  awaitPoolMove: withPoolLock(engine, async (lock, waitedMs: number, hadNoDeadline: boolean): Promise<Move> => {
    const { pools, ref, step, read } = lock;
    const started = Date.now() - waitedMs;
    const check = async () => {
      const { operation, disruption, run } = await read();
      if (!operation || !run?.ownsOperation) return cleanupMove(disruption && (await pools.find(ref)), disruption);
      const pool = await pools.get(ref);
      if (operation.replicas === pool.replicas) await recordReplicas(lock, pool.replicas);
      const move = await readNextMove(pools, ref, pool, { operation, disruption });
      return unlessOverdue(move, operation, hadNoDeadline ? 0 : Date.now() - started - minReadyMs(pool.deployment));
    };
    const quietUntil = Date.now() + QUIET_MS;
    return waitForResult(check, {
      watching: [
        watchChanges(await pools.management.core('MachineDeployment', ref.namespace), named(ref.pool)),
        watchChanges(await pools.management.core('Machine', ref.namespace), poolSelector(ref)),
      ],
      signal: cancellation(),
      forMs: sliceMs(waitedMs),
      everyMs: pollMs(waitedMs, POLL_MS),
      until: (move) => move.do !== 'wait' || (move.message !== step.message && Date.now() > quietUntil),
    });
  }),

  /** Patches the MachineDeployment. It decides again first, so it skips a move that is made or no longer right. */
  changeDeployment: withPoolLock(engine, async (lock, wanted: 'repoint' | 'resize' | 'surge' | 'restore') => {
    const { pools } = lock;
    const record = await lock.read();
    const { operation, disruption } = record;
    if (!operation || (wanted === 'surge' && poolWaitReason(record, await readSchedule(pools.cluster)))) return;
    await retryingConflicts(async () => {
      const pool = await pools.get(lock.ref);
      const move = await readNextMove(pools, lock.ref, pool, { operation, disruption });
      const patch = move.do === wanted ? movePatch(move, pool, operation) : undefined;
      if (patch) await patchDeployment(lock, pool, patch);
      // Record what is done, so that it is not repeated if an autoscaler or a GitOps tool undoes it.
      const isRepointed =
        wanted === 'repoint' && operation.target && (patch ?? !needsRepointing(pool, operation.target));
      if (isRepointed) await updateOperation(lock, (now) => ({ ...now, repointed: true }));
      if (patch && move.do === 'resize') await recordReplicas(lock, move.replicas);
    });
  }),
});
