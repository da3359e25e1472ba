// Finding the next move, and those moves that take no machine out of service.

import { named } from '../../clients/cluster/nodes.js';
import { changesOf, lookUntil } from '../../clients/kube/changes.js';
import { retryingConflicts } from '../../clients/kube/errors.js';
import { ofPool, type Pools } from '../../clients/pools/pools.js';
import { limitMs } from '../../model/api/duration.js';
import { pollMs, sliceMs } from '../../model/contract/pacing.js';
import type { Move, PoolRef } from '../../model/contract/pools.js';
import { minReadyMs } from '../../model/pools/cluster-api/availability.js';
import { repointPatch, strategyPatch } from '../../model/pools/cluster-api/objects.js';
import { finalStrategy } from '../../model/pools/cluster-api/strategy.js';
import { halt } from '../../model/pools/moves/disruption.js';
import { settlingMove } from '../../model/pools/moves/next-move.js';
import { noteForRollout } from '../../model/pools/moves/rollback.js';
import { poolObstacle } from '../../model/pools/moves/schedule.js';
import { sizePatch } from '../../model/pools/moves/surge.js';
import { needsRepointing, type Pool } from '../../model/pools/pool.js';
import {
  DEFAULT_TIMEOUT,
  rolloutNotePatch,
  withReplicasAt,
  type Operation,
  type PoolRecord,
} from '../../model/pools/record.js';
import { mergeJson } from '../../model/util/json.js';
import { cancellation } from '../shared/activity.js';
import { settleTurn } from './end-disruption.js';
import type { PoolEngine } from './engine.js';
import { withPoolLock, type PoolLock } from './lock.js';
import { decide } from './next-move.js';
import { readSchedule } from './slot.js';

const LOOK_MS = 2000;
/** A machine passes through most states too fast for each to be worth a report. */
const QUIET_MS = 1500;

/** A compare-and-swap on the deployment as it was when the move was decided. */
export async function patchDeployment({ management }: Pools, ref: PoolRef, { deployment }: Pool, patch: object) {
  const guard = { metadata: { resourceVersion: deployment.metadata.resourceVersion } };
  await (await management.core('MachineDeployment', ref.namespace)).patch(ref.pool, mergeJson(patch, guard));
}

/** Changes the operation as it is now, since "pool resume" may have given it options meanwhile. */
const amend = (lock: PoolLock, change: (operation: Operation) => Operation) =>
  lock.update(({ operation }) => ({ operation: operation && change(operation) }));

export const noteReplicas = (lock: PoolLock, replicas: number) =>
  amend(lock, (operation) => withReplicasAt(operation, replicas));

function patchFor(move: Move, pool: Pool, operation: Operation): object | undefined {
  if (move.do === 'surge') return sizePatch(pool, pool.replicas, 1);
  if (move.do === 'resize')
    return sizePatch(pool, move.replicas, move.replicas > pool.replicas ? pool.size - pool.replicas : 0);
  if (move.do === 'repoint' && operation.target) {
    return mergeJson(
      repointPatch(pool.deployment, operation.target),
      rolloutNotePatch(noteForRollout(pool, operation)),
    );
  }
  if (move.do !== 'restore') return undefined;
  const note = rolloutNotePatch({ ...pool.note, restore: undefined, surgedTo: undefined });
  return mergeJson(strategyPatch(pool.deployment, finalStrategy(pool, operation)), note);
}

function unlessOverdue(move: Move, { operation }: PoolRecord, waitedMs: number): Move {
  const timeout = operation?.options.timeout ?? DEFAULT_TIMEOUT;
  if (move.do !== 'wait' || move.patient || waitedMs < limitMs(timeout)) return move;
  const reason = move.reason === 'WaitingForReplacement' ? 'ReplacementMissing' : 'TimedOut';
  return halt(reason, `${move.message.replace('Waiting', `Waited ${timeout} in vain`)}.`);
}

export function moveActivities(engine: PoolEngine) {
  const { pools } = engine;
  return {
    /** Returns when there is something to do, when what is awaited changes, or after a while. */
    awaitPoolMove: withPoolLock(engine, async (lock, waitedMs: number, wasPatient: boolean): Promise<Move> => {
      const { ref, step, read } = lock;
      const started = Date.now() - waitedMs;
      const look = async () => {
        const record = await read();
        const { operation, turn, run } = record;
        if (!operation || !run?.drives) return settlingMove(turn && (await pools.find(ref)), turn);
        const pool = await pools.get(ref);
        if (operation.replicas === pool.replicas) await noteReplicas(lock, pool.replicas);
        const move = await decide(pools, ref, pool, { operation, turn });
        return unlessOverdue(move, record, wasPatient ? 0 : Date.now() - started - minReadyMs(pool.deployment));
      };
      const quietUntil = Date.now() + QUIET_MS;
      return lookUntil(look, {
        watching: [
          changesOf(await pools.management.core('MachineDeployment', ref.namespace), named(ref.pool)),
          changesOf(await pools.management.core('Machine', ref.namespace), ofPool(ref)),
        ],
        signal: cancellation(),
        forMs: sliceMs(waitedMs),
        everyMs: pollMs(waitedMs, LOOK_MS),
        until: (move) => move.do !== 'wait' || (move.message !== step.message && Date.now() > quietUntil),
      });
    }),

    /** Decides again, so that it changes nothing if the move has been made or is no longer the right one. */
    changeDeployment: withPoolLock(engine, async (lock, wanted: 'repoint' | 'resize' | 'surge' | 'restore') => {
      const { ref } = lock;
      const record = await lock.read();
      const { operation, turn } = record;
      if (!operation || (wanted === 'surge' && poolObstacle(record, await readSchedule(pools.cluster)))) return;
      await retryingConflicts(async () => {
        const pool = await pools.get(ref);
        const move = await decide(pools, ref, pool, { operation, turn });
        const patch = move.do === wanted ? patchFor(move, pool, operation) : undefined;
        if (patch) await patchDeployment(pools, ref, pool, patch);
        // What has been done once is not done again, should an autoscaler or a GitOps tool undo it.
        const isRepointed =
          wanted === 'repoint' && operation.target && (patch ?? !needsRepointing(pool, operation.target));
        if (isRepointed) await amend(lock, (now) => ({ ...now, repointed: true }));
        if (patch && move.do === 'resize') await noteReplicas(lock, move.replicas);
      });
    }),

    endPoolTurn: withPoolLock(engine, (lock) => settleTurn(engine, lock)),
  };
}
