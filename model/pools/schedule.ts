// What a pool takes from the fleet, if there is one: its pause, its windows and its drain policy.

import { drainPolicy, type DrainTerms } from '../api/drain-policy.js';
import type { Notice } from '../contract/progress.js';
import type { Situation } from '../reconcile/fleet-config.js';
import { scheduleObstacle } from '../rollout/gates.js';
import type { Member } from './pool.js';
import type { Operation, PoolRecord } from './record.js';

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

/** Cluster API waits for volumes itself. Pods that a failed template has broken do not keep its rollback away. */
export function poolDrainTerms({ fleet }: Schedule, operation: Operation | undefined, member: Member): DrainTerms {
  const isMending = operation?.action === 'rollback' && !member.works && !member.isDeleting;
  return { ...drainPolicy(fleet?.spec ?? { drain: {} }, operation?.options.drain ?? {}), isMending };
}
