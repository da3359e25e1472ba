// What a pool takes from the fleet, if there is one: its pause, its windows and its drain policy.

import { drainPolicy, type DrainPolicy } from '../drain-policy.js';
import { FleetSpecSchema } from '../fleet.js';
import { scheduleObstacle } from '../gates.js';
import type { Notice } from '../progress.js';
import type { Situation } from '../situation.js';
import type { Options, PoolRecord } from './record.js';

export type Schedule = Pick<Situation, 'fleet' | 'frozen' | 'now'>;

/** What, apart from the number of slots, keeps a pool's machine in service. A fleet that is not there keeps none. */
export function poolObstacle(record: PoolRecord, { fleet, frozen, now }: Schedule): Notice | undefined {
  const options = record.operation?.options ?? {};
  if (record.paused && !options.ignorePause) {
    return { reason: 'PoolPaused', message: 'The pool is paused until "casement pool resume"' };
  }
  if (!fleet) return frozen.find(({ reason }) => reason === 'InvalidSettings');
  return scheduleObstacle({ fleet }, now, options);
}

export function poolDrainPolicy({ fleet }: Schedule, { drain = {} }: Options): DrainPolicy {
  return drainPolicy(fleet?.spec ?? FleetSpecSchema.parse({ release: 'none' }), drain);
}
