import { pausedMessage, type PoolResult } from '../../model/contract/pools.js';
import type { PoolInput } from '../../model/pools/inputs.js';
import { plainly, poolActivities, PoolRun } from './pool-run.js';

/** The pause is in the pool's record, so it outlasts every run. */
export async function pausePool(input: PoolInput<'pause'>): Promise<PoolResult> {
  const run = await PoolRun.begin('pause', input);
  await poolActivities('Record the pause').setPoolPaused(run.ref, true).catch(plainly);
  return run.result('paused', pausedMessage(run.ref));
}
