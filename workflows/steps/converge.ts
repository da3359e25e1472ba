import { CancellationScope } from '@temporalio/workflow';
import type { Plan } from '../../activities/change-host.js';
import type { Inspection } from '../../activities/identify.js';
import type { HostResult, Notice, Permit } from '../../model/progress.js';
import type { Target } from '../../model/resources.js';
import { failure, noticeOf } from './activities.js';
import { enableFeatures } from './features.js';
import type { HostRun } from './host-run.js';
import { drain, waitForSlot } from './out-of-service.js';
import { waitUntilReady } from './verify.js';

/** A plan older than this is made again once the slot is granted, which also proves that the host still answers. */
const PLAN_LIFE_MS = 60_000;

/** These say nothing about the target, and would stop the way back too. */
const OUT_OF_TOUCH =
  /^(HostUnreachable|ConnectionLost|KeyRefused|HostKeyMismatch|Kubernetes\w+|ClaimLost|SlotLost|ActivityFailed)$/;

interface Outage {
  permit: Permit;
  daemonSets: string[];
  readyTimeoutMs: number;
}

async function switchTo(run: HostRun, target: Target, outage: Outage, verb: string): Promise<void> {
  const { permit, daemonSets, readyTimeoutMs } = outage;
  const restart = await run.step('Switching', `${verb} release ${target.release}`).switchHost(permit, target);
  await waitUntilReady(run, { kubernetesVersion: target.kubernetesVersion, daemonSets, ...restart }, readyTimeoutMs);
  await run.step('Committing', `Recording release ${target.release} as verified`).commitHost(target);
}

async function switchBack(run: HostRun, previous: Target, outage: Outage, fault: Notice): Promise<Notice> {
  try {
    await switchTo(run, previous, outage, 'Switching back to');
    return { reason: 'RolledBack', message: `${fault.message} The node is back on release ${previous.release}.` };
  } catch (error) {
    const message = `${fault.message} Switching back failed too, so it stays cordoned: ${noticeOf(error).message}`;
    return { reason: 'RollbackFailed', message };
  }
}

async function switchOrReturn(run: HostRun, plan: Plan, previous: Target | null, outage: Outage): Promise<void> {
  try {
    await switchTo(run, plan.target, outage, 'Switching to');
  } catch (error) {
    const fault = noticeOf(error);
    if (!previous || previous.fingerprint === plan.target.fingerprint || OUT_OF_TOUCH.test(fault.reason)) throw error;
    // A node that was down already is no evidence against the target.
    if (outage.permit === 'slot') {
      const halt = { target: plan.fleetTarget, host: run.name, message: fault.message };
      await run.step('Halting', 'Halting the rollout').haltRollout(halt);
    }
    throw failure(await switchBack(run, previous, outage, fault));
  }
}

async function stage(run: HostRun, { committed, readyTimeoutMs }: Inspection): Promise<Plan> {
  const plan = await run.step('Staging', 'Staging files while the node serves').stageFiles(committed);
  if (plan.live.length === 0) return plan;
  const step = run.step('Applying', `Applying at once: ${plan.live.map(({ summary }) => summary).join('; ')}`);
  const restart = await step.applyLiveChanges(
    plan.target,
    plan.live.map(({ id }) => id),
  );
  if (restart.staleHeartbeat && !plan.unverified) {
    const expected = { kubernetesVersion: plan.target.kubernetesVersion, daemonSets: [], ...restart };
    await waitUntilReady(run, expected, readyTimeoutMs, () => run.yieldIfAsked());
  }
  return plan;
}

/** Stages, and queues if a drain is needed. Starts again whenever the plan goes out of date in the queue. */
async function planAndQueue(run: HostRun, inspection: Inspection): Promise<{ plan: Plan; permit?: Permit }> {
  for (;;) {
    const plan = await stage(run, inspection);
    if ((plan.cost ?? 'live') === 'live' && !plan.unverified) return { plan };
    const planned = Date.now();
    const permit = await waitForSlot(run, { purpose: 'switch', target: plan.target.fingerprint });
    if (permit && Date.now() - planned < PLAN_LIFE_MS) return { plan, permit };
  }
}

/** Brings a node that has joined to its desired state, at the lowest cost that will do. */
export async function converge(run: HostRun, inspection: Inspection): Promise<HostResult> {
  const { plan, permit } = await planAndQueue(run, inspection);
  const { release, fingerprint } = plan.target;
  if (permit) {
    const outage = { permit, daemonSets: await drain(run, permit), readyTimeoutMs: inspection.readyTimeoutMs };
    // From here the node is half changed, so a cancellation waits until it is whole again.
    await CancellationScope.nonCancellable(async () => {
      await enableFeatures(run, permit, plan, inspection.rebootTimeoutMs);
      await switchOrReturn(run, plan, inspection.committed, outage);
      if (run.run.options.ignoreHalt)
        await run.step('Committing', 'Letting the rollout go on').liftHalt(plan.fleetTarget);
      await run.step('Uncordoning', 'Returning the node to service').returnToService();
    });
  } else await run.step('Committing', `Recording release ${release} as verified`).commitHost(plan.target);

  const changed = plan.changes.length > 0 || inspection.committed?.fingerprint !== fingerprint;
  return run.result(changed ? 'upgraded' : 'unchanged', `${run.name} is up to date on release ${release}`);
}
