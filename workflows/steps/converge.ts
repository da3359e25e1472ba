import { CancellationScope } from '@temporalio/workflow';
import type { Inspection } from '../../activities/identify.js';
import type { Plan } from '../../activities/stage.js';
import type { HostResult, Permit } from '../../model/progress.js';
import { failure } from './activities.js';
import type { HostRun } from './host-run.js';
import { inspectNode, stage } from './inspect.js';
import { advanceLive, applyLive, applySettings } from './live.js';
import { drain, waitForSlot } from './out-of-service.js';
import { enableFeatures } from './restart.js';
import { switchOrReturn } from './switch.js';
import { commit } from './verify.js';

/** A plan older than this is made again once the slot is granted, which also proves that the host still answers. */
const PLAN_LIFE_MS = 60_000;
/** The run that is next for a slot plans again ahead of that, so that no time is lost between two nodes. */
const STALE_AFTER_MS = 40_000;
/** Behind a drain that is blocked for days, it stops. */
const MOST_EARLY_PLANS = 15;
const MOST_REPAIRS = 3;

async function applyDrained(run: HostRun, plan: Plan, inspection: Inspection, permit: Permit): Promise<void> {
  const outage = await drain(run, permit);
  // From here the node is half changed, so a cancellation comes too late.
  await CancellationScope.nonCancellable(async () => {
    await enableFeatures(run, permit, plan, inspection.timeouts.rebootMs);
    await switchOrReturn(run, plan, inspection, outage);
    const overrodeHalt = run.run.options.ignoreHalt && inspection.course.purpose === 'advance';
    if (overrodeHalt) await run.step('Committing', 'Letting the rollout go on').liftHalt(plan.fleetTarget);
    await run.step('Uncordoning', 'Returning the node to service').returnToService();
  });
}

/** Follows one course at the lowest cost that will do. Gives `undefined` if it went out of date before the cordon. */
async function follow(run: HostRun, inspection: Inspection, plansSoFar: number): Promise<Plan | undefined> {
  const plan = await stage(run, inspection);
  if (!plan) return undefined;
  if (plan.liveAdvance === 'later') {
    await waitForSlot(run, { purpose: 'turn', target: plan.target.fingerprint });
    return undefined;
  }
  if (plan.liveAdvance && inspection.committed) {
    await advanceLive(run, plan, inspection, inspection.committed);
    return plan;
  }
  await applyLive(run, plan, inspection);
  if ((plan.cost ?? 'live') === 'live' && !plan.unverified) {
    await commit(run, plan.target);
    return plan;
  }
  const planned = Date.now();
  const permit = await waitForSlot(run, {
    purpose: inspection.course.purpose,
    target: plan.target.fingerprint,
    staleAt: plansSoFar < MOST_EARLY_PLANS ? planned + STALE_AFTER_MS : undefined,
  });
  if (!permit || Date.now() - planned >= PLAN_LIFE_MS) return undefined;
  await applyDrained(run, plan, inspection, permit);
  return plan;
}

/** True if anything differed. */
async function followSettings(run: HostRun, { settings }: Inspection): Promise<boolean> {
  if (settings) await applySettings(run, settings.changes);
  return settings?.changes !== undefined;
}

/** Brings a node that has joined as far towards its desired state as the rollout allows. */
export async function converge(run: HostRun, first: Inspection): Promise<HostResult> {
  let changed = false;
  for (let inspection = first, repairs = 0, plans = 0; ; inspection = await inspectNode(run)) {
    const { thenAdvance, refusal } = inspection.course;
    changed = (await followSettings(run, inspection)) || changed;
    const plan = await follow(run, inspection, plans++);
    if (!plan) continue;
    changed ||= plan.changes.length > 0 || inspection.committed?.fingerprint !== plan.target.fingerprint;
    if (thenAdvance) {
      // If something undoes each repair at once, the reconciler's backoff keeps that from being a hot loop.
      if (++repairs > MOST_REPAIRS)
        throw failure({
          reason: 'KeepsDrifting',
          message: `Something on ${run.name} undoes its repairs. "casement plan" shows what.`,
        });
      continue;
    }
    if (refusal) run.refuse(refusal);
    const standing = refusal ? 'stays' : 'is up to date';
    return run.result(changed ? 'upgraded' : 'unchanged', `${run.name} ${standing} on release ${plan.target.release}`);
  }
}
