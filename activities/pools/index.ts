import { beginActivities } from './begin.js';
import { turnActivities } from './delete-machine.js';
import type { PoolEngine } from './engine.js';
import { moveActivities } from './moves.js';
import { runActivities } from './run.js';
import { slotActivities } from './slot.js';

export function createPoolActivities(engine: PoolEngine) {
  return {
    ...beginActivities(engine),
    ...runActivities(engine),
    ...moveActivities(engine),
    ...slotActivities(engine),
    ...turnActivities(engine),
  };
}

export type PoolActivities = ReturnType<typeof createPoolActivities>;
