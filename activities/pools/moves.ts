// The activities that find a pool's next move, and that make the moves which take no machine out of service.

import { named } from '../../clients/cluster/nodes.js';
import { watchChanges, waitForResult } from '../../clients/kube/changes.js';
import { retryingConflicts } from '../../clients/kube/errors.js';
import { poolSelector, type Pools } from '../../clients/pools/pools.js';
import { limitMs } from '../../model/api/duration.js';
import { pollMs, sliceMs } from '../../model/contract/pacing.js';
import type { Move, PoolRef } from '../../model/contract/pools.js';
import { minReadyMs } from '../../model/pools/cluster-api/availability.js';
import { repointPatch, strategyPatch } from '../../model/pools/cluster-api/objects.js';
import { finalStrategy } from '../../model/pools/cluster-api/strategy.js';
import { halt } from '../../model/pools/moves/disruption.js';
import { cleanupMove } from '../../model/pools/moves/next-move.js';
import { initialRolloutState } from '../../model/pools/moves/rollback.js';
import { poolWaitReason } from '../../model/pools/moves/schedule.js';
import { sizePatch } from '../../model/pools/moves/surge.js';
import { needsRepointing, type Pool } from '../../model/pools/pool.js';
import {
  DEFAULT_TIMEOUT,
  rolloutStatePatch,
  withReplicasAt,
  type PoolOperation,
  type PoolRecord,
} from '../../model/pools/record.js';
import { mergeJson } from '../../model/util/json.js';
import { cancellation } from '../common/activity.js';
import { endDisruptionIfOver } from './end-disruption.js';
import type { PoolEngine } from './engine.js';
import { withPoolLock, type PoolLock } from './lock.js';
import { readNextMove } from './next-move.js';
import { readSchedule } from './slot.js';

const POLL_MS = 2000;
/** A new wait is reported only after this time, because a machine passes through most states faster. */
const QUIET_MS = 1500;

/** Patches the MachineDeployment. The patch fails with a conflict if that has changed since the move was decided. */
export async function patchDeployment({ management }: Pools, ref: PoolRef, { deployment }: Pool, patch: object) {
  const guard = { metadata: { resourceVersion: deployment.metadata.resourceVersion } };
  await (await management.core('MachineDeployment', ref.namespace)).patch(ref.pool, mergeJson(patch, guard));
}

/** Changes the operation that is stored now, because "pool resume" may have given it new options. */
const updateOperation = (lock: PoolLock, change: (operation: PoolOperation) => PoolOperation) =>
  lock.update(({ operation }) => ({ operation: operation && change(operation) }));

export const recordReplicas = (lock: PoolLock, replicas: number) =>
  updateOperation(lock, (operation) => withReplicasAt(operation, replicas));

function patchFor(move: Move, pool: Pool, operation: PoolOperation): object | undefined {
  if (move.do === 'surge') return sizePatch(pool, pool.replicas, 1);
  if (move.do === 'resize')
    return sizePatch(pool, move.replicas, move.replicas > pool.replicas ? pool.size - pool.replicas : 0);
  if (move.do === 'repoint' && operation.target) {
    return mergeJson(
      repointPatch(pool.deployment, operation.target),
      rolloutStatePatch(initialRolloutState(pool, operation)),
    );
  }
  if (move.do !== 'restore') return undefined;
  const rolloutState = rolloutStatePatch({ ...pool.rolloutState, restore: undefined, surgedTo: undefined });
  return mergeJson(strategyPatch(pool.deployment, finalStrategy(pool, operation)), rolloutState);
}

/** Replaces a wait with a halt once the operation's timeout has passed. */
function unlessOverdue(move: Move, { operation }: PoolRecord, waitedMs: number): Move {
  const timeout = operation?.options.timeout ?? DEFAULT_TIMEOUT;
  if (move.do !== 'wait' || move.noDeadline || waitedMs < limitMs(timeout)) return move;
  const reason = move.reason === 'WaitingForReplacement' ? 'ReplacementMissing' : 'TimedOut';
  return halt(reason, `${move.message.replace('Waiting', `Timed out after ${timeout} waiting`)}.`);
}

export function moveActivities(engine: PoolEngine) {
  const { pools } = engine;
  return {
    /**
     * Waits for the next move. It returns when there is something to do, when the wait's message changes, or after a
     * while.
     */
    awaitPoolMove: withPoolLock(engine, async (lock, waitedMs: number, hadNoDeadline: boolean): Promise<Move> => {
      const { ref, step, read } = lock;
      const started = Date.now() - waitedMs;
      const check = async () => {
        const record = await read();
        const { operation, disruption, run } = record;
        if (!operation || !run?.drives) return cleanupMove(disruption && (await pools.find(ref)), disruption);
        const pool = await pools.get(ref);
        if (operation.replicas === pool.replicas) await recordReplicas(lock, pool.replicas);
        const move = await readNextMove(pools, ref, pool, { operation, disruption });
        return unlessOverdue(move, record, hadNoDeadline ? 0 : Date.now() - started - minReadyMs(pool.deployment));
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

    /**
     * Makes a move that patches the MachineDeployment. It decides again first, so it changes nothing if the move is
     * already made or is no longer right.
     */
    changeDeployment: withPoolLock(engine, async (lock, wanted: 'repoint' | 'resize' | 'surge' | 'restore') => {
      const { ref } = lock;
      const record = await lock.read();
      const { operation, disruption } = record;
      if (!operation || (wanted === 'surge' && poolWaitReason(record, await readSchedule(pools.cluster)))) return;
      await retryingConflicts(async () => {
        const pool = await pools.get(ref);
        const move = await readNextMove(pools, ref, pool, { operation, disruption });
        const patch = move.do === wanted ? patchFor(move, pool, operation) : undefined;
        if (patch) await patchDeployment(pools, ref, pool, patch);
        // Record what is done, so that it is not repeated if an autoscaler or a GitOps tool undoes it.
        const isRepointed =
          wanted === 'repoint' && operation.target && (patch ?? !needsRepointing(pool, operation.target));
        if (isRepointed) await updateOperation(lock, (now) => ({ ...now, repointed: true }));
        if (patch && move.do === 'resize') await recordReplicas(lock, move.replicas);
      });
    }),

    endPoolDisruption: withPoolLock(engine, (lock) => endDisruptionIfOver(engine, lock)),
  };
}
