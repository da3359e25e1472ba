// What a rollout notes for the way back, and what a rollback makes of that.

import { revisionKey, strategyOf, type Revision } from './cluster-api.js';
import { hasOldMachines, type Pool } from './pool.js';
import type { Operation, RolloutNote } from './record.js';

/** Through a run of failed attempts, `previous` stays what the whole pool last had. Of another's rollout that is unknown. */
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

export function rollbackTarget({ note: { restore: own, previous, latest }, revision }: Pool): Revision | undefined {
  return own || latest === revisionKey(revision) ? previous : undefined;
}

/** An unfinished change with no open rollout is all that a rollback ends: the note is of an upgrade that is over. */
export function droppedByRollback({ note }: Pool, operation?: Operation): Operation | undefined {
  const isRollingBack = operation?.action === 'rollback' && operation.target !== undefined;
  return note.restore || isRollingBack ? undefined : operation;
}
