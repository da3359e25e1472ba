import type { ChangingAction } from '../../../activities/pools/begin.js';
import type { PoolResult } from '../../../model/contract/pools.js';
import { plainly, poolActivities, PoolRun } from '../pool-run.js';
import { converge } from './converge.js';

/** Checks a change, says what it means, writes what takes no machine away, and then moves machine by machine. */
export async function changePool(
  action: ChangingAction,
  input: unknown,
  onceWritten?: () => Promise<void>,
): Promise<PoolResult> {
  const run = await PoolRun.begin(action, input);
  const checks = poolActivities('Check the change, with nothing written');
  const { plan, warnings, dryRun, onlyDrops } = await checks.checkPoolChange(run.ref, action, input).catch(plainly);
  if (dryRun)
    return { ...run.result('planned', plan.length > 0 ? 'Nothing was changed' : 'Nothing differs'), plan, warnings };
  for (const line of [...plan.map((step) => `Plan: ${step}`), ...warnings.map((warning) => `Warning: ${warning}`)])
    run.progress.say(line);

  return run.claimed(async () => {
    await run.step('Beginning', `Beginning the ${action}`).beginPoolChange(action, input, onlyDrops);
    await onceWritten?.();
    const state = await converge(run);
    return { ...run.result(plan.length > 0 ? 'done' : 'unchanged', state), plan, warnings };
  });
}
