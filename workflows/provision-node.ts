import { CancellationScope } from '@temporalio/workflow';
import type { Inspection } from '../activities/identify.js';
import type { InputOf } from '../model/inputs.js';
import type { HostResult, Permit } from '../model/progress.js';
import type { Target } from '../model/resources.js';
import { converge } from './steps/converge.js';
import { enableFeatures } from './steps/features.js';
import { HostRun } from './steps/host-run.js';
import { vacate } from './steps/out-of-service.js';
import { waitUntilReady } from './steps/verify.js';

/** Makes a host a node. On one that already is, it does what `upgradeNode` does. */
export async function provisionNode(input: InputOf<'provision'>): Promise<HostResult> {
  const run = await HostRun.begin('provision', input);
  return run.claimed(async () => {
    const inspection = await run.step('Inspecting', 'Connecting, and running preflight').inspectHost();
    if ('movedTo' in inspection) return run.result('moved', `${run.name} is the new address of ${inspection.movedTo}`);
    run.rename(inspection.nodeName);
    if (inspection.joined) return converge(run, inspection);

    const plan = await run.step('Staging', 'Uploading and verifying files').stageFiles(inspection.committed);
    const permit = inspection.hasNode ? await vacate(run, 'join') : 'down';
    await enableFeatures(run, permit, plan, inspection.rebootTimeoutMs);
    await join(run, permit, plan.target, inspection);
    await run.step('Uncordoning', 'Opening the node to workloads').returnToService();
    return run.result('joined', `${run.name} has joined on release ${plan.target.release}`);
  });
}

async function join(run: HostRun, permit: Permit, target: Target, { readyTimeoutMs }: Inspection): Promise<void> {
  try {
    const restart = await run
      .step('Bootstrapping', 'Starting containerd and the kubelet')
      .bootstrapNode(permit, target);
    const expected = { kubernetesVersion: target.kubernetesVersion, ...restart };
    await waitUntilReady(run, expected, readyTimeoutMs, () => run.yieldIfAsked());
    await run.step('Committing', `Recording release ${target.release} as verified`).commitHost(target);
  } catch (error) {
    const discard = () => run.step('Bootstrapping', 'Withdrawing the bootstrap token').discardToken();
    await CancellationScope.nonCancellable(discard).catch(() => undefined);
    throw error;
  }
}
