import type { InputOf } from '../../model/api/inputs.js';
import type { HostResult } from '../../model/contract/progress.js';
import { HostRun } from './host-run.js';
import { converge } from './steps/converge.js';
import { inspectNode } from './steps/inspect.js';
import { watchProbation } from './steps/probation.js';

/** Brings a node to its desired state, whatever differs. */
export async function upgradeNode(input: InputOf<'upgrade'>): Promise<HostResult> {
  const run = await HostRun.begin('upgrade', input);
  if (await run.activities('Look for anything that differs').isConverged(run.run)) {
    return run.result('unchanged', `${run.name} is up to date`);
  }
  return run.claimed(async () => {
    const { isOnProbation } = await run.step('Inspecting', 'Finding the Node').findNode();
    // First, since a node that has failed may not answer over SSH.
    if (isOnProbation) await watchProbation(run);
    return converge(run, await inspectNode(run));
  });
}
