// Records a host's life on plain Kubernetes:  npm run build && npx tsx test/replay/record.ts

import type { Client, WorkflowHandle } from '@temporalio/client';
import { CLUSTER } from '../../lab/names.js';
import { hostWorkflowId, mutexId, PROGRESS_QUERY, reconcilerId, type HostAction } from '../../model/names.js';
import type { Progress } from '../../model/progress.js';
import { budget, hostAt, runPod, untilReason } from '../support/engine.js';
import { apply, eventually, listHosts, patchFleet, RELEASES, type Lab } from '../support/lab.js';
import { startByHand } from '../support/sdk.js';
import { record, type Takes } from './recorder.js';

const untilSays = (run: WorkflowHandle, words: string) =>
  eventually(`${run.workflowId} says "${words}"`, async () =>
    (await run.query<Progress>(PROGRESS_QUERY)).lines.some((line) => line.includes(words)),
  );

/** Takes one host through its life. */
async function play(lab: Lab, client: Client, { keep, openRun, runs }: Takes): Promise<void> {
  const host = hostAt(lab, 0);
  const byHand = (action: HostAction, options = {}) => startByHand(client, action, host.address, options);
  const byReconciler = (action: HostAction) => openRun(hostWorkflowId(CLUSTER, host.address, action));

  runs.set('reconciler', await openRun(reconcilerId(CLUSTER)));
  await patchFleet(lab, { node: { settleFor: '1s' } });
  await listHosts(lab, [host]);
  await keep('provision-of-a-new-host', await byReconciler('provision'), 'joined');

  await patchFleet(lab, { release: RELEASES.broken.name, rollout: { paused: true } });
  await untilReason(lab, host, 'RolloutPaused');
  const waiting = await byReconciler('upgrade');
  runs.set('mutex', await openRun(mutexId(CLUSTER)));
  await keep('upgrade-rolled-back', await byHand('upgrade', { ignorePause: true }), 'RolledBack');
  await keep('upgrade-yielded', waiting, 'yielded');

  await patchFleet(lab, { release: RELEASES.next.name });
  await untilReason(lab, host, 'RolloutPaused');
  const upgrade = await byReconciler('upgrade');
  await patchFleet(lab, { rollout: { paused: false } });
  await keep('upgrade-after-a-pause', upgrade, 'upgraded');
  await keep('upgrade-unchanged', await byHand('upgrade'), 'unchanged');
  await keep('reboot', await byHand('reboot'), 'rebooted');

  await runPod(lab, host, 'cart');
  await apply(lab.kube, [budget('cart', 'cart')]);
  await keep('drain-blocked', await byHand('drain', { drain: { timeout: '2s' } }), 'DrainBlocked');
  const blocked = await byHand('drain');
  await untilSays(blocked, 'cart');
  const queued = await byHand('drain', { hold: true, drain: { ignoreBudgets: true } });
  await untilSays(queued, 'to finish with');
  await blocked.cancel();
  await keep('drain-cancelled', blocked, 'CancelledFailure');
  await keep('drain-held-after-waiting-for-the-claim', queued, 'drained');
  await keep('uncordon-after-a-hold', await byHand('uncordon'), 'uncordoned');
  await keep('deconfigure', await byHand('deconfigure'), 'removed');
}

await record({ hosts: 1 }, play);
