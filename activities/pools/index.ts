import { beginActivities } from './begin.js';
import { deleteMachineActivities } from './delete-machine.js';
import type { PoolEngine } from './lock.js';
import { moveActivities } from './moves.js';
import { poolRunActivities } from './run.js';
import { poolSlotActivities } from './slot.js';

export function createPoolActivities(engine: PoolEngine) {
  return {
    ...beginActivities(engine),
    ...poolRunActivities(engine),
    ...moveActivities(engine),
    ...poolSlotActivities(engine),
    ...deleteMachineActivities(engine),
  };
}

export type PoolActivities = ReturnType<typeof createPoolActivities>;
