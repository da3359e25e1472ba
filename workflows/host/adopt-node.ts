import { CancellationScope } from '@temporalio/workflow';
import type { InputOf } from '../../model/api/inputs.js';
import type { HostResult } from '../../model/contract/progress.js';
import { HostRun } from './host-run.js';

/** Takes over a node that WMCO built, with no drain, and leaves the rollout paused. */
export async function adoptNode(input: InputOf<'adopt'>): Promise<HostResult> {
  const run = await HostRun.begin('adopt', input);
  return run.claimed(async () => {
    await run.step('Inspecting', 'Reaching the host, and pausing the rollout').pauseRollout();
    // A node must not be left between two owners.
    await CancellationScope.nonCancellable(async () => {
      const nodeName = await run.step('Adopting', 'Installing the config daemon, and removing WICD').takeOverHost();
      run.rename(nodeName);
      await run.step('Adopting', "Recording the Node as Casement's").claimNode();
    });
    return run.result('adopted', `${run.name} is adopted`);
  });
}
