import type { ActionInput } from '../../model/api/inputs.js';
import type { HostResult } from '../../model/contract/progress.js';
import { activities } from '../common/activities.js';
import { HostRun } from './host-run.js';
import { converge } from './steps/converge.js';
import { inspectNode } from './steps/inspect.js';
import { watchProbation } from './steps/probation.js';

/**
 * Brings a node to its desired state, whether its release or settings have changed or the host has drifted.
 * `converge` has the steps: stage, wait for a slot, drain, switch, verify, uncordon and watch the probation.
 */
export async function upgradeNode(input: ActionInput<'upgrade'>): Promise<HostResult> {
  const run = await HostRun.begin('upgrade', input);
  const { isConverged } = activities('Check whether anything differs', { taskQueue: 'hosts' });
  if (await isConverged(run.request)) return run.result('unchanged', `${run.name} is up to date`);

  return run.withLock(async () => {
    const { isOnProbation } = await run.step('Inspecting', 'Finding the Node').findNode();
    // The probation comes before the inspection, because a node that has failed it may not answer over SSH.
    if (isOnProbation) await watchProbation(run);
    return converge(run, await inspectNode(run));
  });
}
