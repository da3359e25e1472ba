// A surge is one extra replica during a rollout. The strategy OnDelete has no surge, so Casement raises replicas
// itself.

import type { Move } from '../../contract/pools.js';
import type { ReasonAndMessage } from '../../contract/progress.js';
import { mergeJson } from '../../util/json.js';
import { finalBounds, type RollingUpdateBounds } from '../cluster-api/strategy.js';
import { isDown, type Member, type Pool } from '../pool.js';
import { rolloutStatePatch, type PoolOperation } from '../record.js';
import { halt } from './disruption.js';
import { entryShortages, type MachineResources } from './machine-resources.js';

/**
 * Returns an error if `maxUnavailable` is 0 and no entry is free for a surge. No available machine may then be deleted.
 */
export function checkSurgeEntry(
  resources: MachineResources,
  replicas: number,
  { maxUnavailable }: RollingUpdateBounds,
): ReasonAndMessage | undefined {
  const [shortage] = maxUnavailable === 0 ? entryShortages(resources, replicas, 1) : [];
  const why =
    "The deployment's maxUnavailable is 0, so each replacement must be created before the old machine is deleted.";
  return shortage && { ...shortage, message: `${why} ${shortage.message}` };
}

/**
 * Returns the surge that must come before this machine is deleted, or a halt if that is impossible. A machine that is
 * down needs no surge.
 */
export function surgeBefore(
  pool: Pool,
  resources: MachineResources,
  machineToDelete: Member,
  operation: PoolOperation,
): Move | undefined {
  const bounds = finalBounds(pool, operation);
  if (pool.size > pool.replicas || bounds.maxSurge === 0 || isDown(machineToDelete)) return undefined;
  if (entryShortages(resources, pool.replicas, 1).length === 0)
    return {
      do: 'surge',
      message: `Raising replicas to ${pool.replicas + 1}, so that each replacement is created first`,
    };
  const shortage = machineToDelete.isAvailable && checkSurgeEntry(resources, pool.replicas, bounds);
  return shortage ? halt(shortage.reason, shortage.message) : undefined;
}

/** Sets replicas and records the surge in the same patch, so that the pool's own number of replicas is never lost. */
export function sizePatch({ rolloutState }: Pool, replicas: number, surge: number): object {
  const surgedTo = surge > 0 ? replicas + surge : undefined;
  const patch = { spec: { replicas: replicas + surge } };
  return surgedTo === rolloutState.surgedTo
    ? patch
    : mergeJson(patch, rolloutStatePatch({ ...rolloutState, surgedTo }));
}
