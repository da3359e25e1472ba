import type { PoolResult } from '../../model/contract/pools.js';
import type { PoolInput } from '../../model/pools/inputs.js';
import { changePool } from './steps/change.js';

/**
 * Cancels any run on the pool, and takes the pool back to the templates that all its machines last had.
 * If no rollout is open, it only drops the unfinished change.
 */
export function rollbackPool(input: PoolInput<'rollback'>): Promise<PoolResult> {
  return changePool('rollback', input);
}
