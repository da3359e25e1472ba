import { CancellationScope } from '@temporalio/workflow';
import type { InputOf } from '../model/inputs.js';
import type { HostResult } from '../model/progress.js';
import { HostRun } from './steps/host-run.js';
import { vacate } from './steps/out-of-service.js';

/** Drains a node, removes from its host what Casement put there, and deletes the Node. */
export async function deconfigureNode(input: InputOf<'deconfigure'>): Promise<HostResult> {
  const run = await HostRun.begin('deconfigure', input);
  return run.claimed(async () => {
    const { hasNode, needsCleaning } = await run.step('Inspecting', 'Reaching the host').reachHost();
    const permit = hasNode ? await vacate(run, 'vacate') : 'down';
    // A node with half of its services gone is of no use, so a cancellation is too late from here.
    await CancellationScope.nonCancellable(async () => {
      if (needsCleaning)
        await run.step('Cleaning', 'Removing services, containers, networks and files').cleanHost(permit);
      await run.step('DeletingNode', 'Deleting the Node').deleteNode();
    });
    return run.result('removed', `${run.name} has left the cluster`);
  });
}
