import { pausedMessage, type PoolResult } from '../../model/contract/pools.js';
import type { PoolInput } from '../../model/pools/inputs.js';
import { activities } from '../common/activities.js';
import { PoolRun } from './pool-run.js';

/** Stops further machines from going out of service. The pause is stored in the pool's record, so it outlasts every run. */
export async function pausePool(input: PoolInput<'pause'>): Promise<PoolResult> {
  const run = await PoolRun.begin('pause', input);
  await activities('Record the pause').setPoolPaused(run.ref, true);
  return run.result('paused', pausedMessage(run.ref));
}
