import { isPaused } from '../api/fleet.js';
import { closedUntil } from '../api/maintenance.js';
import type { ReasonAndMessage, Run } from '../contract/progress.js';
import type { DesiredConfig } from '../reconcile/fleet-config.js';
import { formatTime } from '../util/text.js';

/** An outage may not start in a pause, or outside the maintenance windows. */
export function scheduleWaitReason(
  { fleet }: Pick<DesiredConfig, 'fleet'>,
  now: number,
  options: Run['options'] = {},
): ReasonAndMessage | undefined {
  const { rollout } = fleet.spec;
  if (isPaused(fleet) && !options.ignorePause) {
    const until = rollout.paused ? 'rollout.paused is unset' : '"casement rollout resume"';
    return { reason: 'RolloutPaused', message: `The rollout is paused until ${until}` };
  }
  const opening = options.ignoreWindow ? undefined : closedUntil(rollout, now);
  if (opening === undefined) return undefined;
  const message = `Waiting for the maintenance window that opens at ${formatTime(opening)}`;
  return { reason: 'OutsideWindow', message };
}
