import type { PoolResult } from '../../model/contract/pools.js';
import type { PoolInput } from '../../model/pools/inputs.js';
import { changePool } from './steps/change.js';

/** Adds machines to a pool, or drains and removes them one at a time, each under a slot. */
export function scalePool(input: PoolInput<'scale'>): Promise<PoolResult> {
  return changePool('scale', input);
}
