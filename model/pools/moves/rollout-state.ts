// The state of a rollout: the patches of the MachineDeployment that record it, and what a rollback returns to.

import type { Move } from '../../contract/pools.js';
import { repointPatch, revisionKey, strategyType, withStrategy } from '../cluster-api/objects.js';
import { finalStrategy } from '../cluster-api/strategy.js';
import type { Pool } from '../pool.js';
import { rolloutStatePatch, type PoolOperation, type RolloutState } from '../record.js';

/**
 * Returns the state to store as a rollout begins. After failed attempts, `previous` stays the last revision that the
 * whole pool had. It is unknown if something else began the rollout.
 */
export function initialRolloutState(pool: Pool, { action, target = pool.revision }: PoolOperation): RolloutState {
  const { restore: own, previous } = pool.rolloutState;
  const whole = pool.hasOldMachines ? undefined : pool.revision;
  return {
    version: 1,
    restore: own ?? strategyType(pool.deployment),
    previous: action === 'rollback' || own ? previous : whole,
    latest: revisionKey(target),
    surgedTo: pool.size > pool.replicas ? pool.size : undefined,
  };
}

/** Returns the revision to roll back to, unless something else has changed the template since. */
export const rollbackTarget = ({ rolloutState: { restore, previous, latest }, revision }: Pool) =>
  restore || latest === revisionKey(revision) ? previous : undefined;

/**
 * Returns the unfinished operation if a rollback only has to drop it. That is so when no rollout is open: `previous`
 * then belongs to an upgrade that has finished, and must not be undone.
 */
export function droppedByRollback({ rolloutState }: Pool, operation?: PoolOperation): PoolOperation | undefined {
  const isRollingBack = operation?.action === 'rollback' && operation.target !== undefined;
  return rolloutState.restore || isRollingBack ? undefined : operation;
}

/** Sets replicas and records the surge in the same patch, so that the pool's own number of replicas is never lost. */
export function sizePatch({ rolloutState }: Pool, replicas: number, surge: number): object {
  const surgedTo = surge > 0 ? replicas + surge : undefined;
  const patch = { spec: { replicas: replicas + surge } };
  return surgedTo === rolloutState.surgedTo ? patch : { ...patch, ...rolloutStatePatch({ ...rolloutState, surgedTo }) };
}

/** Returns the patch that makes this move, if it is one that only patches the MachineDeployment. */
export function movePatch(move: Move, pool: Pool, operation: PoolOperation): object | undefined {
  const { deployment, replicas, size } = pool;
  const { target } = operation;
  if (move.do === 'surge') return sizePatch(pool, replicas, 1);
  if (move.do === 'resize') return sizePatch(pool, move.replicas, move.replicas > replicas ? size - replicas : 0);
  if (move.do === 'repoint' && target)
    return { ...repointPatch(deployment, target), ...rolloutStatePatch(initialRolloutState(pool, operation)) };
  if (move.do !== 'restore') return undefined;
  const finished = rolloutStatePatch({ ...pool.rolloutState, restore: undefined, surgedTo: undefined });
  return withStrategy(finished, deployment, finalStrategy(pool, operation.strategy));
}
