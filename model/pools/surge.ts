// A surge is one extra replica for the length of a rollout. OnDelete has none, so Casement raises replicas itself.

import type { Move } from '../contract/pools.js';
import type { Notice } from '../contract/progress.js';
import { mergeJson } from '../util/json.js';
import { isDown, type Member, type Pool } from './pool.js';
import { rolloutNotePatch, type Operation } from './record.js';
import { ownBoundsOf, type Bounds } from './strategy.js';
import { shortagesOf, type Supply } from './supply.js';
import { halt } from './turn.js';

/** Why no available machine may go: none may be unavailable, and there is no entry for another. */
export function surgeShortageOf(supply: Supply, replicas: number, { maxUnavailable }: Bounds): Notice | undefined {
  const [shortage] = maxUnavailable === 0 ? shortagesOf(supply, replicas, 1) : [];
  const why = "The deployment's maxUnavailable is 0, so each replacement must come first.";
  return shortage && { ...shortage, message: `${why} ${shortage.message}` };
}

/** The surge that must come before this machine goes, or why it cannot. One that is down has nothing to lose. */
export function surgeBefore(pool: Pool, supply: Supply, victim: Member, operation: Operation): Move | undefined {
  const bounds = ownBoundsOf(pool, operation);
  if (pool.size > pool.replicas || bounds.maxSurge === 0 || isDown(victim)) return undefined;
  if (shortagesOf(supply, pool.replicas, 1).length === 0)
    return { do: 'surge', message: `Raising replicas to ${pool.replicas + 1}, so that each replacement comes first` };
  const shortage = victim.isAvailable && surgeShortageOf(supply, pool.replicas, bounds);
  return shortage ? halt(shortage.reason, shortage.message) : undefined;
}

/** Replicas and the note of a surge change in one patch, so the pool's own number is never lost. */
export function sizePatch({ note }: Pool, replicas: number, surge: number): object {
  const surgedTo = surge > 0 ? replicas + surge : undefined;
  const patch = { spec: { replicas: replicas + surge } };
  return surgedTo === note.surgedTo ? patch : mergeJson(patch, rolloutNotePatch({ ...note, surgedTo }));
}
