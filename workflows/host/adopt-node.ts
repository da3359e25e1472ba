import type { ActionInput } from '../../model/api/inputs.js';
import type { HostResult } from '../../model/contract/progress.js';
import { HostRun } from './host-run.js';

/** Takes over a node that WMCO built, without a drain. The rollout stays paused, so nothing on the node changes yet. */
export async function adoptNode(input: ActionInput<'adopt'>): Promise<HostResult> {
  const run = await HostRun.begin('adopt', input);
  return run.withLock(async () => {
    await run.step('Inspecting', 'Reaching the host, and pausing the rollout').pauseRollout();
    // These two steps cannot be cancelled, so that the node is not left between two owners.
    await run.finishOnceBegun(async () => {
      const nodeName = await run.step('Adopting', 'Installing the config daemon, and removing WICD').takeOverHost();
      run.rename(nodeName);
      await run.step('Adopting', "Recording the Node as Casement's").claimNode();
    });
    return run.result('adopted', `${run.name} is adopted`);
  });
}
