import type { PoolResult } from '../../model/contract/pools.js';
import type { PoolInput } from '../../model/pools/inputs.js';
import { PoolRun } from './pool-run.js';
import { reconcilePool } from './steps/reconcile.js';

/**
 * Cleans up after another run: uncordons a node that was not deleted, and releases the slot when the replacement serves.
 * It deletes machines only for a run that Temporal has lost, or that has continued as this one.
 */
export async function tendPool(input: PoolInput<'tend'>, linesSoFar = 0): Promise<PoolResult> {
  const run = await PoolRun.begin('tend', input);
  run.progress.continueAfter(linesSoFar);
  return run.withLock(async () => run.result('done', await reconcilePool(run)));
}
