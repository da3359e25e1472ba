// A new version of Casement may give the same release and settings another target. That must not lift a halt.

import type { FleetStatus } from '../api/fleet.js';
import { targetOfFleet, type Revision } from '../desired-state/desired.js';
import { fingerprint } from '../util/hash.js';

/** Names what the operator asks for, whatever this version of Casement makes of it. */
export const askedOf = ({ release, facts, settings }: Revision) => fingerprint([release, facts, settings]);

/** Moves a halt to today's target, if it is for what is still asked for. Casement 0.1 recorded only the release. */
export function withHaltCarried(goal: Revision, status: FleetStatus): FleetStatus {
  const { halt, rollout } = status;
  const target = targetOfFleet(goal);
  if (!halt || rollout?.target !== halt.target || halt.target === target) return status;
  if (!(rollout.asked ? rollout.asked === askedOf(goal) : rollout.release === goal.release.name)) return status;
  const { release, from, to, downgradeFrom } = rollout;
  return { ...status, halt: { ...halt, target }, rollout: { target, release, from, to, downgradeFrom } };
}
