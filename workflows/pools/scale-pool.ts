import type { PoolResult } from '../../model/contract/pools.js';
import type { PoolInput } from '../../model/pools/inputs.js';
import { changePool } from './steps/change.js';

/** Adds entries and raises replicas, or removes machines one at a time under the mutex. */
export function scalePool(input: PoolInput<'scale'>): Promise<PoolResult> {
  return changePool('scale', input);
}
