import { CancellationScope, TemporalFailure } from '@temporalio/workflow';
import type { PoolResult } from '../../model/contract/pools.js';
import type { PoolInput } from '../../model/pools/inputs.js';
import { activities } from '../common/activities.js';
import { changePool } from './steps/change.js';

/**
 * Creates a pool from the file in a Secret, or scales and upgrades an existing pool to match the file.
 * The file may hold a password, so its copy is discarded as soon as the objects are written, or when the run ends.
 */
export async function applyPool(input: PoolInput<'apply'>): Promise<PoolResult> {
  let discarding: Promise<void> | undefined;
  const discardOnce = () => (discarding ??= discardFile(input));
  try {
    const result = await changePool('apply', input, discardOnce);
    await discardOnce();
    return result;
  } catch (error) {
    if (error instanceof TemporalFailure) await discardOnce();
    throw error;
  }
}

/** Discards the file and ignores errors: an invalid argument names no file, and is itself the failure to report. */
function discardFile(input: PoolInput<'apply'>): Promise<void> {
  const discard = () => activities('Discard the copy of the file').discardPoolFile(input);
  return CancellationScope.nonCancellable(discard).catch(() => undefined);
}
