import { CancellationScope } from '@temporalio/workflow';
import type { Inspection } from '../../../activities/host/identify.js';
import type { TargetSummary } from '../../../model/desired-state/resources.js';
import { unwrapFailure } from '../../common/failures.js';
import type { HostRun } from '../host-run.js';
import { takeOutOfService, whileDrained } from './drain.js';
import { stage } from './inspect.js';
import { enableFeatures, waitForHost, waitForNewBoot } from './reboot.js';
import { commit, waitUntilReady } from './verify.js';

/** A host that has its files and its Windows features. */
interface PreparedHost {
  target: TargetSummary;
  /** False if the files were uploaded, but their hashes are first checked when the services start. */
  areFilesVerified: boolean;
}

/** Prepares a host that has never been a node. Nothing runs on it yet, so it needs no plan and no slot. */
export async function prepareNewHost(run: HostRun, inspection: Inspection): Promise<PreparedHost | 'outdated'> {
  const { decision, timeouts } = inspection;
  const prepare = () =>
    run.step('Staging', 'Uploading files, and enabling features', 'uploads').prepareHost(decision.target);
  const prepared = await prepare().catch(async (error: unknown) => {
    if (unwrapFailure(error).reason !== 'HostUnreachable') throw error;
    // An attempt whose result was lost may have begun the restart, which can last longer than all the retries.
    await waitForHost(run, timeouts.rebootMs);
    return prepare();
  });
  if (!prepared) return 'outdated';
  if (prepared.restartingFrom) await waitForNewBoot(run, prepared.restartingFrom, timeouts.rebootMs);
  return { target: prepared.target, areFilesVerified: false };
}

/** Prepares a host that has been a node before. If its Node still exists, it may have pods, and is drained first. */
export async function prepareFormerNode(run: HostRun, inspection: Inspection): Promise<PreparedHost | 'outdated'> {
  const plan = await stage(run, inspection);
  if (plan === 'outdated') return plan;
  if (inspection.hasNode) await takeOutOfService(run, 'join');
  await enableFeatures(run, plan, inspection.timeouts.rebootMs);
  return { target: plan.target, areFilesVerified: true };
}

/** Starts the node's services and verifies the node. If that fails, the bootstrap token is withdrawn. */
export async function join(run: HostRun, prepared: PreparedHost, inspection: Inspection): Promise<void> {
  const { target } = prepared;
  const { readyMs } = inspection.timeouts;
  try {
    const restart = await startKubelet(run, prepared, inspection);
    const expected = { kubernetesVersion: target.kubernetesVersion, platform: target.platform, ...restart };
    if (target.hasOverlay) {
      await run.interruptible(() => waitUntilReady(run, { ...expected, overlay: 'toStart' }, readyMs));
      await run.step('Bootstrapping', 'Starting the hybrid overlay and kube-proxy').startOverlay(target);
    }
    const overlay = target.hasOverlay ? 'started' : undefined;
    await run.interruptible(() => waitUntilReady(run, { ...expected, overlay }, readyMs));
    await commit(run, target);
  } catch (error) {
    const discard = () => run.step('Bootstrapping', 'Withdrawing the bootstrap token').discardToken();
    await CancellationScope.nonCancellable(discard).catch(() => undefined);
    throw error;
  }
}

async function startKubelet(run: HostRun, { target, areFilesVerified }: PreparedHost, inspection: Inspection) {
  const start = () =>
    whileDrained(run, () => run.step('Bootstrapping', 'Starting containerd and the kubelet').bootstrapNode(target));
  try {
    return await start();
  } catch (error) {
    if (areFilesVerified || unwrapFailure(error).reason !== 'NotStaged') throw error;
    // A file arrived damaged, and nothing has been started. Staging sends it again.
    await stage(run, inspection);
    return start();
  }
}
