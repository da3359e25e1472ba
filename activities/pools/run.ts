// How a run on a pool takes its lock, and how it ends.

import type { PoolAction, PoolRef, PoolResult } from '../../model/contract/pools.js';
import type { Ending } from '../../model/contract/progress.js';
import { parsePoolRef } from '../../model/pools/inputs.js';
import type { PoolRecord } from '../../model/pools/record.js';
import { errorMessage } from '../../model/util/errors.js';
import { isCurrentRun } from '../locking/lock.js';
import { activity } from '../common/activity.js';
import { endDisruptionIfOver, leaveQueue } from './end-disruption.js';
import { forbidden, type PoolEngine } from './engine.js';
import { acquirePoolLock, poolLock } from './lock.js';

export function poolRunActivities(engine: PoolEngine) {
  const { pools, log } = engine;

  /** Records the ending as an Event, and returns what it changes in the pool's record. */
  async function announce(ref: PoolRef, ending: Ending<PoolResult>): Promise<Partial<PoolRecord>> {
    if ('failure' in ending) {
      await pools.management.recordEvent(ref, ending.failure, 'Warning');
      return { stopped: ending.failure };
    }
    await pools.management.recordEvent(ref, { reason: 'Finished', message: ending.result.message });
    return { operation: undefined };
  }

  return {
    /** Takes the pool's lock. If the pool is left to a workflow that is already at work, it returns that one's ID. */
    lockPool: activity(async (ref: PoolRef, action: PoolAction) =>
      acquirePoolLock(engine, parsePoolRef(ref), action).catch(forbidden),
    ),

    /** Uncordons a machine that is not being deleted yet, records how the run ended, and releases the lock. */
    endPoolRun: activity(async (ref: PoolRef, ending: Ending<PoolResult>) => {
      const record = await pools.records.find(ref);
      if (!record || !isCurrentRun(record.run)) return;
      const lock = poolLock(engine, ref);
      // If the management cluster is unreachable, the disruption stays in the record, and `tendPool` ends it later.
      await endDisruptionIfOver(engine, lock).catch((error: unknown) =>
        log.warn(ref, `Cannot settle the pool: ${errorMessage(error)}`),
      );
      await leaveQueue(engine, lock);
      const outcome = record.run?.drives ? await announce(ref, ending) : {};
      await lock.update({ run: undefined, ...outcome });
    }),
  };
}
