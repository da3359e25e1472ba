import type { PoolResult } from '../../model/contract/pools.js';
import type { PoolInput } from '../../model/pools/inputs.js';
import { changePool } from './steps/change.js';

/** Copies the template with the changes, repoints the deployment, and replaces one machine at a time under the mutex. */
export function upgradePool(input: PoolInput<'upgrade'>): Promise<PoolResult> {
  return changePool('upgrade', input);
}
