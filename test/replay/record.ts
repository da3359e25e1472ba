// Records the saved histories afresh, from a lab:  npm run build && npx tsx test/replay/record.ts
// A history that no longer replays means that a new worker cannot take over an old one's runs. Once such runs may
// exist, keep the history and guard the change with `patched()` instead.

import assert from 'node:assert/strict';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Client, WorkflowHandle } from '@temporalio/client';
import { connectTemporal } from '../../clients/temporal/connection.js';
import { startLab } from '../../lab/lab.js';
import { CLUSTER } from '../../lab/names.js';
import { PACKAGE_ROOT } from '../../lab/paths.js';
import { hostWorkflowId, mutexId, PROGRESS_QUERY, reconcilerId, type HostAction } from '../../model/names.js';
import type { Progress } from '../../model/progress.js';
import { budget, hostAt, runPod, untilReason } from '../support/engine.js';
import { apply, eventually, listHosts, patchFleet, RELEASES, type Lab } from '../support/lab.js';
import { startByHand } from '../support/sdk.js';
import { machineTraces, mapTexts, replaceHistories } from './histories.js';

/** A run's outcome, or the reason of its failure. */
const endOf = (run: WorkflowHandle) =>
  run.result().then(
    ({ outcome }) => outcome as string,
    (error: unknown) => {
      const { cause } = error as { cause?: { type?: string; name: string } };
      return cause?.type ?? cause?.name;
    },
  );

const untilSays = (run: WorkflowHandle, words: string) =>
  eventually(`${run.workflowId} says "${words}"`, async () =>
    (await run.query<Progress>(PROGRESS_QUERY)).lines.some((line) => line.includes(words)),
  );

/** Takes one host through its life, and gives the runs that are worth keeping. */
async function play(lab: Lab, client: Client): Promise<Map<string, WorkflowHandle>> {
  const host = hostAt(lab, 0);
  const runs = new Map<string, WorkflowHandle>();
  const byHand = (action: HostAction, options = {}) => startByHand(client, action, host.address, options);
  const openRun = (workflowId: string) =>
    eventually(`${workflowId} is open`, async () => {
      const { runId, status } = await client.workflow.getHandle(workflowId).describe();
      return status.name === 'RUNNING' && client.workflow.getHandle(workflowId, runId);
    });
  const byReconciler = (action: HostAction) => openRun(hostWorkflowId(CLUSTER, host.address, action));
  async function keep(name: string, run: WorkflowHandle, expected: string) {
    assert.equal(await endOf(run), expected, name);
    runs.set(name, run);
    console.error(`Ran ${name}`);
  }

  runs.set('reconciler', await openRun(reconcilerId(CLUSTER)));
  await patchFleet(lab, { node: { settleFor: '1s' } });
  await listHosts(lab, [host]);
  await keep('provision-with-restart', await byReconciler('provision'), 'joined');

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
  return runs;
}

/** Replay reads none of these fields, and they name this machine's paths and host name. */
const ANONYMOUS = { identity: 'worker', stackTrace: '' };

async function anonymousHistory(run: WorkflowHandle, labFolder: string) {
  return mapTexts(await run.fetchHistory(), (text, field) => {
    if (field === 'identity' || field === 'stackTrace') return ANONYMOUS[field];
    assert.ok(!text.includes(labFolder) && !text.includes(PACKAGE_ROOT), text);
    // A sticky task queue is named after its worker's identity.
    return field === 'name' ? text.replace(/^\d+@.*/, 'sticky') : text;
  });
}

const dir = mkdtempSync(join(tmpdir(), 'casement-record-'));
const lab = await startLab({ dir, hosts: 1 });
try {
  const client = await connectTemporal({
    temporalAddress: lab.info.env.TEMPORAL_ADDRESS,
    temporalNamespace: 'default',
  });
  try {
    const histories = new Map<string, unknown>();
    for (const [name, run] of await play(lab, client)) histories.set(name, await anonymousHistory(run, dir));
    replaceHistories(histories);
    assert.deepEqual([...histories.values()].flatMap(machineTraces), [], 'These must not be committed');
  } finally {
    await client.connection.close();
  }
} catch (error) {
  console.error(`The lab's logs and drives are kept in ${dir}`);
  throw error;
} finally {
  await lab.stop();
}
rmSync(dir, { recursive: true, force: true });
