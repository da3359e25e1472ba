import { hasCode } from '../../clients/kube/errors.js';
import type { Pools } from '../../clients/pools/pools.js';
import type { RecordChange } from '../../clients/pools/records.js';
import type { PoolRuns } from '../../clients/pools/runs.js';
import type { PoolRef, PoolStep } from '../../model/contract/pools.js';
import { parsePoolRef } from '../../model/pools/inputs.js';
import type { PoolRecord } from '../../model/pools/record.js';
import { CasementError } from '../../model/util/errors.js';
import { activity, currentRun } from '../shared/activity.js';
import type { Engine } from '../shared/engine.js';

/** What the worker gives the pools' activity factories. */
export interface PoolEngine extends Pick<Engine, 'runs' | 'log' | 'searchable'> {
  pools: Pools;
  poolRuns: PoolRuns;
}

/** A run's hold on its pool's record. Each call fails if the lock has gone. */
export interface PoolLock {
  ref: PoolRef;
  read: () => Promise<PoolRecord>;
  update: (change: RecordChange) => Promise<PoolRecord>;
}

/** Before anything has begun, a missing right is worth no retry. */
export function forbidden(error: unknown): never {
  if (!hasCode(error, 403)) throw error;
  const remedy =
    "Set the chart's pools.enabled, and list the pool's namespace in pools.namespaces. Without Helm, apply deploy/pools.yaml with a RoleBinding there.";
  throw new CasementError('Forbidden', `The worker lacks a right: ${error.status.message ?? ''}. ${remedy}`);
}

export const isOwn = ({ run }: PoolRecord) => run?.runId === currentRun().runId;

export function poolLock({ pools }: PoolEngine, named: PoolRef): PoolLock {
  const ref = parsePoolRef(named);
  const owned = (record: PoolRecord) => {
    if (isOwn(record)) return record;
    throw new CasementError('ClaimLost', `This run no longer has the lock on pool ${ref.pool}. Start a new one.`);
  };
  return {
    ref,
    read: async () => owned(await pools.records.get(ref)),
    update: (change) =>
      pools.records.update(ref, (record) => {
        owned(record);
        return typeof change === 'function' ? change(record) : change;
      }),
  };
}

/** An activity that may change its pool: it first checks the run's lock, and shows its step in the record and as an Event. */
export function withPoolLock<Args extends unknown[], Result>(
  engine: PoolEngine,
  work: (lock: PoolLock & { step: PoolStep }, ...args: Args) => Promise<Result>,
) {
  return activity(async (step: PoolStep, ...args: Args) => {
    const lock = poolLock(engine, step);
    const { reason, message } = step;
    const { run: before } = await lock.read();
    // A look between two steps is no news.
    if (reason !== 'Inspecting' && before?.message !== message) {
      await lock.update(({ run }) => ({ run: run && { ...run, reason, message } }));
      if (before?.reason !== reason)
        await engine.pools.management.tell(step, step, reason === 'DrainBlocked' ? 'Warning' : 'Normal');
    }
    return work({ ...lock, step }, ...args);
  });
}
