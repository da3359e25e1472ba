// A surge is one extra replica during a rollout. The strategy OnDelete has no surge, so Casement raises replicas
// itself.

import type { Move } from '../../contract/pools.js';
import type { Notice } from '../../contract/progress.js';
import { mergeJson } from '../../util/json.js';
import { ownBoundsOf, type Bounds } from '../cluster-api/strategy.js';
import { isDown, type Member, type Pool } from '../pool.js';
import { rolloutNotePatch, type Operation } from '../record.js';
import { halt } from './disruption.js';
import { shortagesOf, type Supply } from './machine-resources.js';

/**
 * Returns an error if `maxUnavailable` is 0 and no entry is free for a surge. No available machine may then be deleted.
 */
export function surgeShortageOf(supply: Supply, replicas: number, { maxUnavailable }: Bounds): Notice | undefined {
  const [shortage] = maxUnavailable === 0 ? shortagesOf(supply, replicas, 1) : [];
  const why =
    "The deployment's maxUnavailable is 0, so each replacement must be created before the old machine is deleted.";
  return shortage && { ...shortage, message: `${why} ${shortage.message}` };
}

/**
 * Returns the surge that must come before this machine is deleted, or a halt if that is impossible. A machine that is
 * down needs no surge.
 */
export function surgeBefore(pool: Pool, supply: Supply, victim: Member, operation: Operation): Move | undefined {
  const bounds = ownBoundsOf(pool, operation);
  if (pool.size > pool.replicas || bounds.maxSurge === 0 || isDown(victim)) return undefined;
  if (shortagesOf(supply, pool.replicas, 1).length === 0)
    return {
      do: 'surge',
      message: `Raising replicas to ${pool.replicas + 1}, so that each replacement is created first`,
    };
  const shortage = victim.isAvailable && surgeShortageOf(supply, pool.replicas, bounds);
  return shortage ? halt(shortage.reason, shortage.message) : undefined;
}

/** Sets replicas and records the surge in the same patch, so that the pool's own number of replicas is never lost. */
export function sizePatch({ note }: Pool, replicas: number, surge: number): object {
  const surgedTo = surge > 0 ? replicas + surge : undefined;
  const patch = { spec: { replicas: replicas + surge } };
  return surgedTo === note.surgedTo ? patch : mergeJson(patch, rolloutNotePatch({ ...note, surgedTo }));
}
