// What the pools' activities are built on: the worker's clients, and access to a pool's record under its lock.

import { hasCode } from '../../clients/kube/errors.js';
import type { RecordChange } from '../../clients/pools/records.js';
import type { PoolRef, PoolStep } from '../../model/contract/pools.js';
import { parsePoolRef } from '../../model/pools/inputs.js';
import type { PoolRecord } from '../../model/pools/record.js';
import { CasementError } from '../../model/util/errors.js';
import { activity, type Engine } from '../common/activity.js';
import { assertLockHeld } from '../locking/lock.js';

/** Rethrows a 403 as an error that names the missing permission and is not retried. */
export function forbidden(error: unknown): never {
  if (!hasCode(error, 403)) throw error;
  const remedy =
    "Set the chart's pools.enabled, and list the pool's namespace in pools.namespaces. Without Helm, apply deploy/pools.yaml with a RoleBinding there.";
  throw new CasementError('Forbidden', `The worker lacks a permission: ${error.status.message ?? ''}. ${remedy}`);
}

export type PoolLock = ReturnType<typeof poolLock>;

/** Returns the clients, and the record for the run that holds the lock. Each access fails if the run has lost it. */
export function poolLock({ pools, runs }: Engine, named: PoolRef) {
  const ref = parsePoolRef(named);
  const assertHeld = ({ run }: PoolRecord) => assertLockHeld(run, `pool ${ref.pool}`);
  const read = async () => {
    const record = await pools.records.get(ref);
    assertHeld(record);
    return record;
  };
  const update = (change: RecordChange) =>
    pools.records.update(ref, (record) => {
      assertHeld(record);
      return typeof change === 'function' ? change(record) : change;
    });
  return { pools, runs, ref, read, update };
}

/** Defines an activity that may change its pool. It checks the lock, and shows its step in the record and as an Event. */
export function withPoolLock<Args extends unknown[], Result>(
  engine: Engine,
  work: (lock: PoolLock & { step: PoolStep }, ...args: Args) => Promise<Result>,
) {
  return activity(async (step: PoolStep, ...args: Args) => {
    const lock = poolLock(engine, step);
    const { reason, message } = step;
    const { run: before } = await lock.read();
    // An inspection between two steps is not worth showing.
    if (reason !== 'Inspecting' && before?.message !== message) {
      await lock.update(({ run }) => ({ run: run && { ...run, reason, message } }));
      if (before?.reason !== reason)
        await engine.pools.management.recordEvent(step, step, reason === 'DrainBlocked' ? 'Warning' : 'Normal');
    }
    return work({ ...lock, step }, ...args);
  });
}
