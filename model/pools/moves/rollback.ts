// Records what a rollback returns to, and decides what a rollback undoes.

import { revisionKey, strategyOf, type Revision } from '../cluster-api/objects.js';
import { hasOldMachines, type Pool } from '../pool.js';
import type { Operation, RolloutNote } from '../record.js';

/**
 * Returns the state to store as a rollout begins. After failed attempts, `previous` stays the last revision that the
 * whole pool had. It is unknown if something else began the rollout.
 */
export function noteForRollout(pool: Pool, { action, target = pool.revision }: Operation): RolloutNote {
  const { restore: own, previous } = pool.note;
  const whole = hasOldMachines(pool) ? undefined : pool.revision;
  return {
    version: 1,
    restore: own ?? strategyOf(pool.deployment),
    previous: action === 'rollback' || own ? previous : whole,
    latest: revisionKey(target),
    surgedTo: pool.size > pool.replicas ? pool.size : undefined,
  };
}

/** Returns the revision to roll back to, unless something else has changed the template since. */
export function rollbackTarget({ note: { restore: own, previous, latest }, revision }: Pool): Revision | undefined {
  return own || latest === revisionKey(revision) ? previous : undefined;
}

/**
 * Returns the unfinished operation if a rollback only has to drop it. That is so when no rollout is open: `previous`
 * then belongs to an upgrade that has finished, and must not be undone.
 */
export function droppedByRollback({ note }: Pool, operation?: Operation): Operation | undefined {
  const isRollingBack = operation?.action === 'rollback' && operation.target !== undefined;
  return note.restore || isRollingBack ? undefined : operation;
}
