import { CancellationScope, isCancellation } from '@temporalio/workflow';
import type { InputOf } from '../../model/api/inputs.js';
import type { HostResult } from '../../model/contract/progress.js';
import { lookUpReason } from '../../model/contract/reasons/index.js';
import { noticeOf } from '../shared/activities.js';
import { HostRun } from './host-run.js';
import { vacate, whileDrained } from './steps/drain.js';

/** Drains a node, removes from its host what Casement put there, and deletes the Node. */
export async function deconfigureNode(input: InputOf<'deconfigure'>): Promise<HostResult> {
  const run = await HostRun.begin('deconfigure', input);
  const { force } = run.run.options;
  let whyUncleaned: string | undefined;
  const unlessForced = (error: unknown) => {
    const { reason, message } = noticeOf(error);
    if (!force || isCancellation(error) || lookUpReason(reason).stopsForcedRemoval) throw error;
    whyUncleaned = message;
  };

  return run.claimed(async () => {
    const reach = () => run.step('Inspecting', 'Reaching the host').reachHost();
    const needsCleaning = await run.yielding(reach).catch(unlessForced);
    const node = await run.step('Inspecting', 'Finding the Node').lookAtNode();
    // The pods of a dead machine have ended already, and their budgets would never let a drain finish.
    const isDead = whyUncleaned !== undefined && !node.ready;
    const isDrained = node.exists && !isDead;
    const permit = isDrained ? (await vacate(run, 'vacate')).permit : 'down';

    const remove = async (): Promise<HostResult> => {
      const clean = () => run.step('Cleaning', 'Removing services, containers, networks and files').cleanHost(permit);
      if (needsCleaning && whyUncleaned === undefined) await clean().catch(unlessForced);
      // Its kubelet may still run, and deleting the Node would take its pods with it.
      if (isDrained && (!needsCleaning || whyUncleaned !== undefined))
        await run.step('DeletingNode', 'Checking that the node is still drained').confirmDrained(permit);
      const leftovers = whyUncleaned && (await run.step('NotCleaned', `Not cleaned: ${whyUncleaned}`).noteUncleaned());
      await run.step('DeletingNode', 'Deleting the Node').deleteNode();
      if (!leftovers) return run.result('removed', `${run.name} has left the cluster`);
      const message = `${run.name} has left the cluster, but was not cleaned. Still on its machine: ${leftovers.join('; ')}`;
      return { ...run.result('removed', message), leftovers };
    };
    // A node with half of its services gone is of no use, so a cancellation comes too late once that has begun.
    return whileDrained(run, permit, () => CancellationScope.nonCancellable(remove));
  });
}
