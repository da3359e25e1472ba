// A pool's lock: how a run takes it, and the wrapper of every activity that may change the pool.

import type { RecordChange } from '../../clients/pools/records.js';
import type { RunState } from '../../clients/temporal/runs.js';
import type { PoolAction, PoolRef, PoolStep } from '../../model/contract/pools.js';
import type { ReasonAndMessage } from '../../model/contract/progress.js';
import { parsePoolRef } from '../../model/pools/inputs.js';
import { poolBusy, type PoolRecord } from '../../model/pools/record.js';
import { acquireLock, assertLockHeld } from '../locking/lock.js';
import { activity, currentRun } from '../common/activity.js';
import type { PoolEngine } from './engine.js';

const RETRY_MS = 300;
const TERMINATED: ReasonAndMessage = { reason: 'Terminated', message: 'Its workflow was terminated.' };

type Holder = NonNullable<PoolRecord['run']>;

/** Decides what a new run does about an open run that holds the lock: leave the pool to it, cancel it, or fail. */
export function resolveLockConflict(action: PoolAction, holder: Holder): 'leave' | 'displace' | 'refuse' {
  if (action === 'tend' || (action === 'resume' && holder.drives)) return 'leave';
  const onlySettles = holder.action === 'tend' && !holder.drives;
  return onlySettles || (action === 'rollback' && holder.action !== 'rollback') ? 'displace' : 'refuse';
}

/** Gives the lock to the current run. Work that Temporal has lost goes on; work that a person terminated does not. */
function takeOver({ run: holder, stopped }: PoolRecord, action: PoolAction, state?: RunState): Partial<PoolRecord> {
  if (holder && state === 'continued') return { run: { ...holder, ...currentRun() } };
  const goesOn = holder?.drives && state === 'lost' && action === 'tend';
  return {
    run: { ...currentRun(), action, drives: goesOn ? true : undefined },
    stopped: holder?.drives && !goesOn ? TERMINATED : stopped,
    queued: undefined,
  };
}

/** Takes the pool's lock, or returns the workflow that the pool is left to. */
export function acquirePoolLock({ pools: { records }, runs }: PoolEngine, ref: PoolRef, action: PoolAction) {
  return acquireLock<Holder>({
    holder: async () => (await records.get(ref)).run,
    take: async (former) => {
      const { run } = await records.update(ref, (record) =>
        !record.run || record.run.runId === former?.runId ? takeOver(record, action, former?.state) : {},
      );
      return run as Holder;
    },
    holderState: (holder) => runs.state(holder),
    onBusy: async (holder) => {
      const decision = resolveLockConflict(action, holder);
      if (decision === 'refuse') throw poolBusy(ref, holder.workflowId);
      if (decision === 'leave') return 'stop';
      await runs.cancel(holder);
      return 'retry';
    },
    retryMs: RETRY_MS,
  });
}

/** Access to a pool's record for the run that holds its lock. Each call fails if the run has lost the lock. */
export interface PoolLock {
  ref: PoolRef;
  read: () => Promise<PoolRecord>;
  update: (change: RecordChange) => Promise<PoolRecord>;
}

export function poolLock({ pools }: PoolEngine, named: PoolRef): PoolLock {
  const ref = parsePoolRef(named);
  const assertHeld = ({ run }: PoolRecord) => assertLockHeld(run, `pool ${ref.pool}`);
  return {
    ref,
    read: async () => {
      const record = await pools.records.get(ref);
      assertHeld(record);
      return record;
    },
    update: (change) =>
      pools.records.update(ref, (record) => {
        assertHeld(record);
        return typeof change === 'function' ? change(record) : change;
      }),
  };
}

/** Defines an activity that may change its pool. It checks the lock, and shows its step in the record and as an Event. */
export function withPoolLock<Args extends unknown[], Result>(
  engine: PoolEngine,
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
