// Records what a rollback returns to, and decides what a rollback undoes.

import { revisionKey, strategyType, type TemplateRevision } from '../cluster-api/objects.js';
import { hasOldMachines, type Pool } from '../pool.js';
import type { PoolOperation, RolloutState } from '../record.js';

/**
 * Returns the state to store as a rollout begins. After failed attempts, `previous` stays the last revision that the
 * whole pool had. It is unknown if something else began the rollout.
 */
export function initialRolloutState(pool: Pool, { action, target = pool.revision }: PoolOperation): RolloutState {
  const { restore: own, previous } = pool.rolloutState;
  const whole = hasOldMachines(pool) ? undefined : pool.revision;
  return {
    version: 1,
    restore: own ?? strategyType(pool.deployment),
    previous: action === 'rollback' || own ? previous : whole,
    latest: revisionKey(target),
    surgedTo: pool.size > pool.replicas ? pool.size : undefined,
  };
}

/** Returns the revision to roll back to, unless something else has changed the template since. */
export function rollbackTarget({
  rolloutState: { restore: own, previous, latest },
  revision,
}: Pool): TemplateRevision | undefined {
  return own || latest === revisionKey(revision) ? previous : undefined;
}

/**
 * Returns the unfinished operation if a rollback only has to drop it. That is so when no rollout is open: `previous`
 * then belongs to an upgrade that has finished, and must not be undone.
 */
export function droppedByRollback({ rolloutState }: Pool, operation?: PoolOperation): PoolOperation | undefined {
  const isRollingBack = operation?.action === 'rollback' && operation.target !== undefined;
  return rolloutState.restore || isRollingBack ? undefined : operation;
}
