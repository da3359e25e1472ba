import type { PoolResult } from '../../model/contract/pools.js';
import type { PoolInput } from '../../model/pools/inputs.js';
import { changePool } from './steps/change.js';

/** Gives a pool a new template, and then drains and replaces its machines one at a time, each under a slot. */
export function upgradePool(input: PoolInput<'upgrade'>): Promise<PoolResult> {
  return changePool('upgrade', input);
}
