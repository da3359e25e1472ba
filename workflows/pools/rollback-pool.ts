import type { PoolResult } from '../../model/contract/pools.js';
import type { PoolInput } from '../../model/pools/inputs.js';
import { changePool } from './steps/change.js';

/** Stops any run on the pool, and takes it back to what all its machines last had, or drops a change with no open rollout. */
export function rollbackPool(input: PoolInput<'rollback'>): Promise<PoolResult> {
  return changePool('rollback', input);
}
