import type { ChangingAction } from '../../../activities/pools/begin.js';
import type { PoolResult } from '../../../model/contract/pools.js';
import { activities } from '../../common/activities.js';
import { PoolRun } from '../pool-run.js';
import { reconcilePool } from './reconcile.js';

/**
 * The steps of every change to a pool: check it and show the plan, write the objects that take no machine away, and
 * then change one machine at a time. `onceWritten` is called between the last two.
 */
export async function changePool(
  action: ChangingAction,
  input: unknown,
  onceWritten?: () => Promise<void>,
): Promise<PoolResult> {
  const run = await PoolRun.begin(action, input);
  const checks = activities('Check the change, with nothing written');
  const { plan, warnings, dryRun, onlyDrops } = await checks.checkPoolChange(run.ref, action, input);
  if (dryRun)
    return { ...run.result('planned', plan.length > 0 ? 'Nothing was changed' : 'Nothing differs'), plan, warnings };
  for (const step of plan) run.progress.say(`Plan: ${step}`);
  for (const warning of warnings) run.progress.say(`Warning: ${warning}`);

  return run.withLock(async () => {
    await run.step('Beginning', `Beginning the ${action}`).beginPoolChange(action, input, onlyDrops);
    await onceWritten?.();
    const state = await reconcilePool(run);
    return { ...run.result(plan.length > 0 ? 'done' : 'unchanged', state), plan, warnings };
  });
}
