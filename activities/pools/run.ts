// One changing run on a pool at a time, whatever IDs the workflows were given.

import { setTimeout as sleep } from 'node:timers/promises';
import type { RunState } from '../../clients/pools/runs.js';
import { HEARTBEAT_TIMEOUT_MS } from '../../model/contract/names.js';
import type { PoolAction, PoolRef } from '../../model/contract/pools.js';
import type { Notice } from '../../model/contract/progress.js';
import { parsePoolRef } from '../../model/pools/inputs.js';
import { poolBusy, type PoolRecord } from '../../model/pools/record.js';
import { messageOf } from '../../model/util/errors.js';
import { activity, cancellation, currentRun } from '../shared/activity.js';
import { poolLock, forbidden, isOwn, type PoolEngine } from './engine.js';
import { leaveQueue, settleTurn } from './settle.js';

const CLAIM_POLL_MS = 300;
const TERMINATED: Notice = { reason: 'Terminated', message: 'Its workflow was terminated.' };

type Holder = NonNullable<PoolRecord['run']>;

export type PoolEnding = { done: string } | { failure: Notice };

/** What a run does about an open one that has the lock. */
export function stanceOf(action: PoolAction, holder: Holder): 'leave' | 'displace' | 'refuse' {
  if (action === 'tend' || (action === 'resume' && holder.drives)) return 'leave';
  const onlySettles = holder.action === 'tend' && !holder.drives;
  return onlySettles || (action === 'rollback' && holder.action !== 'rollback') ? 'displace' : 'refuse';
}

/** Work that Temporal has lost goes on by itself. Work that a person has terminated does not. */
function takenOver({ run: holder, stopped }: PoolRecord, action: PoolAction, state?: RunState): Partial<PoolRecord> {
  if (holder && state === 'continued') return { run: { ...holder, ...currentRun() } };
  const goesOn = holder?.drives && state === 'lost' && action === 'tend';
  return {
    run: { ...currentRun(), action, drives: goesOn ? true : undefined },
    stopped: holder?.drives && !goesOn ? TERMINATED : stopped,
    queued: undefined,
  };
}

export function runActivities(engine: PoolEngine) {
  const { pools, poolRuns, log } = engine;
  const pause = (ms: number) => sleep(ms, undefined, { signal: cancellation() });

  /** True if the lock is worth another try. */
  async function confront(ref: PoolRef, action: PoolAction, holder: Holder): Promise<boolean> {
    const stance = stanceOf(action, holder);
    if (stance === 'leave') return false;
    if (stance === 'refuse') throw poolBusy(ref, holder.workflowId);
    await poolRuns.cancel(holder);
    await pause(CLAIM_POLL_MS);
    return true;
  }

  async function takeFrom(ref: PoolRef, action: PoolAction, holder?: Holder, state?: RunState): Promise<void> {
    const isUnchanged = ({ run }: PoolRecord) => run?.runId === holder?.runId;
    // The activity of a terminated run goes on until its next heartbeat is refused.
    if (holder && state !== 'continued' && isUnchanged(await pools.records.get(ref))) await pause(HEARTBEAT_TIMEOUT_MS);
    await pools.records.update(ref, (now) => (isUnchanged(now) ? takenOver(now, action, state) : {}));
  }

  async function take(ref: PoolRef, action: PoolAction): Promise<Holder | undefined> {
    for (;;) {
      const record = await pools.records.get(ref);
      const { run: holder } = record;
      if (isOwn(record)) return undefined;
      const state = holder && (await poolRuns.stateOf(holder));
      const isRival = state === 'open' || (state === 'continued' && holder?.workflowId !== currentRun().workflowId);
      if (!holder || !isRival) await takeFrom(ref, action, holder, state);
      else if (!(await confront(ref, action, holder))) return holder;
    }
  }

  /** Gives what the ending changes in the record. */
  async function announce(ref: PoolRef, ending: PoolEnding): Promise<Partial<PoolRecord>> {
    if ('failure' in ending) {
      await pools.management.tell(ref, ending.failure, 'Warning');
      return { stopped: ending.failure };
    }
    await pools.management.tell(ref, { reason: 'Finished', message: ending.done });
    return { operation: undefined };
  }

  return {
    /** Gives the workflow that the pool is left to, or `undefined` once this run has the lock. */
    claimPool: activity(
      async (ref: PoolRef, action: PoolAction) => (await take(parsePoolRef(ref), action).catch(forbidden))?.workflowId,
    ),

    /** Spares a machine that is not yet on its way out; records how the run ended; gives up the lock. */
    releasePool: activity(async (ref: PoolRef, ending: PoolEnding) => {
      const record = await pools.records.find(ref);
      if (!record || !isOwn(record)) return;
      const lock = poolLock(engine, ref);
      // With the management cluster out of reach the turn stays in the record, and `tendPool` comes back to it.
      await settleTurn(engine, lock).catch((error: unknown) =>
        log.warn(ref, `Cannot settle the pool: ${messageOf(error)}`),
      );
      await leaveQueue(engine, lock);
      const outcome = record.run?.drives ? await announce(ref, ending) : {};
      await lock.update({ run: undefined, ...outcome });
    }),
  };
}
