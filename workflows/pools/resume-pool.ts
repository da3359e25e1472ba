import type { PoolResult } from '../../model/contract/pools.js';
import type { PoolInput } from '../../model/pools/inputs.js';
import { activities } from '../common/activities.js';
import { PoolRun } from './pool-run.js';
import { reconcilePool } from './steps/reconcile.js';

/** Ends a pause, and carries on with an operation that was halted, cancelled or terminated. */
export async function resumePool(input: PoolInput<'resume'>): Promise<PoolResult> {
  const run = await PoolRun.begin('resume', input);
  await activities('End the pause').setPoolPaused(run.ref, false, input);
  return run.withLock(async () => {
    const isUnfinished = await run.step('Inspecting', 'Finding what is unfinished').resumePoolChange(input);
    if (!isUnfinished) return run.result('resumed', `${run.ref.pool} is not paused, and has nothing unfinished`);
    return run.result('done', await reconcilePool(run));
  });
}
