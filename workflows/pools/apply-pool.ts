import { CancellationScope, TemporalFailure } from '@temporalio/workflow';
import type { PoolResult } from '../../model/contract/pools.js';
import type { PoolInput } from '../../model/pools/inputs.js';
import { poolActivities } from './pool-run.js';
import { changePool } from './steps/change.js';

/** Creates a pool from the file in a Secret, or takes an existing one there by scaling and upgrading it. */
export async function applyPool(input: PoolInput<'apply'>): Promise<PoolResult> {
  let discarding: Promise<void> | undefined;
  // A wrong argument names no file to discard, and is the failure to report.
  const discard = () =>
    (discarding ??= CancellationScope.nonCancellable(() =>
      poolActivities('Discard the copy of the file').discardPoolFile(input),
    ).catch(() => undefined));
  try {
    const result = await changePool('apply', input, discard);
    await discard();
    return result;
  } catch (error) {
    if (error instanceof TemporalFailure) await discard();
    throw error;
  }
}
