import { CancellationScope } from '@temporalio/workflow';
import type { Inspection } from '../../activities/host/identify.js';
import type { InputOf } from '../../model/api/inputs.js';
import type { HostResult, Permit } from '../../model/contract/progress.js';
import type { TargetSummary } from '../../model/desired-state/resources.js';
import { noticeOf } from '../shared/activities.js';
import { HostRun } from './host-run.js';
import { converge } from './steps/converge.js';
import { vacate, whileDrained } from './steps/drain.js';
import { stage } from './steps/inspect.js';
import { enableFeatures, reboot, watchBoot } from './steps/reboot.js';
import { commit, waitUntilReady } from './steps/verify.js';

/** Makes a host a node. On one that already is, it does what `upgradeNode` does. */
export async function provisionNode(input: InputOf<'provision'>): Promise<HostResult> {
  const run = await HostRun.begin('provision', input);
  return run.claimed(async () => {
    for (;;) {
      const inspection = await run.step('Inspecting', 'Connecting, and running preflight').inspectHost();
      if ('movedTo' in inspection)
        return run.result('moved', `${run.name} is the new address of ${inspection.movedTo}`);
      run.rename(inspection.nodeName);
      run.hasTurn ||= !!inspection.hasSlot;
      if (inspection.course.purpose !== 'join') return converge(run, inspection);
      const isNew = !inspection.committed && !inspection.hasNode;
      const prepared = await (isNew ? prepareNew(run, inspection) : prepareAgain(run, inspection));
      if (prepared) return join(run, prepared, inspection);
    }
  });
}

/** Unset if the target has gone out of date since the inspection. */
type Prepared = { target: TargetSummary; permit: Permit; isUnverified?: true } | undefined;

/** Nothing runs on it yet, so it needs no plan and no slot. */
async function prepareNew(run: HostRun, { course, timeouts }: Inspection): Promise<Prepared> {
  const prepare = () =>
    run.step('Staging', 'Uploading files, and enabling features', 'uploads').prepareHost(course.target);
  const prepared = await prepare().catch(async (error: unknown) => {
    if (noticeOf(error).reason !== 'HostUnreachable') throw error;
    // An attempt whose outcome was lost may have begun the restart, which can outlast every retry.
    await watchBoot(run, undefined, 0, timeouts.rebootMs);
    return prepare();
  });
  const boot = prepared?.restartingFrom;
  if (boot) await reboot(run, { permit: 'down', boot, timeoutMs: timeouts.rebootMs, hasBegun: true });
  return prepared && { target: prepared.target, permit: 'down', isUnverified: true };
}

/** It has been a node, and may still have pods. */
async function prepareAgain(run: HostRun, inspection: Inspection): Promise<Prepared> {
  const plan = await stage(run, inspection);
  if (!plan) return undefined;
  const permit = inspection.hasNode ? (await vacate(run, 'join')).permit : 'down';
  await enableFeatures(run, permit, plan, inspection.timeouts.rebootMs);
  return { target: plan.target, permit };
}

async function bootstrap(
  run: HostRun,
  { target, permit, isUnverified }: NonNullable<Prepared>,
  inspection: Inspection,
) {
  const start = () =>
    whileDrained(run, permit, () =>
      run.step('Bootstrapping', 'Starting containerd and the kubelet').bootstrapNode(permit, target),
    );
  try {
    return await start();
  } catch (error) {
    if (!isUnverified || noticeOf(error).reason !== 'NotStaged') throw error;
    // A file arrived damaged, and nothing has been started. Staging sends it again.
    await stage(run, inspection);
    return start();
  }
}

async function join(run: HostRun, prepared: NonNullable<Prepared>, inspection: Inspection): Promise<HostResult> {
  const [{ target }, { timeouts }] = [prepared, inspection];
  try {
    const restart = await bootstrap(run, prepared, inspection);
    const expected = { kubernetesVersion: target.kubernetesVersion, platform: target.platform, ...restart };
    const overlay = target.hasOverlay ? 'started' : undefined;
    if (overlay) {
      await run.yielding(() => waitUntilReady(run, { ...expected, overlay: 'toStart' }, timeouts.readyMs));
      await run.step('Bootstrapping', 'Starting the hybrid overlay and kube-proxy').startOverlay(target);
    }
    await run.yielding(() => waitUntilReady(run, { ...expected, overlay }, timeouts.readyMs));
    await commit(run, target);
  } catch (error) {
    const discard = () => run.step('Bootstrapping', 'Withdrawing the bootstrap token').discardToken();
    await CancellationScope.nonCancellable(discard).catch(() => undefined);
    throw error;
  }
  await run.step('Uncordoning', 'Opening the node to workloads').returnToService();
  return run.result('joined', `${run.name} has joined on release ${target.release}`);
}
