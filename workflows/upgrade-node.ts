import type { InputOf } from '../model/inputs.js';
import type { HostResult } from '../model/progress.js';
import { converge } from './steps/converge.js';
import { HostRun } from './steps/host-run.js';
import { inspectNode } from './steps/inspect.js';

/** Brings a node to its desired state, whatever differs. */
export async function upgradeNode(input: InputOf<'upgrade'>): Promise<HostResult> {
  const run = await HostRun.begin('upgrade', input);
  if (await run.activities('Look for anything that differs').isConverged(run.run)) {
    return run.result('unchanged', `${run.name} is up to date`);
  }
  return run.claimed(async () => {
    await run.step('Inspecting', 'Finding the Node').findNode();
    return converge(run, await inspectNode(run));
  });
}
