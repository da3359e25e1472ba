import { CancellationScope } from '@temporalio/workflow';
import type { Inspection } from '../../../activities/host/identify.js';
import type { Plan } from '../../../activities/host/stage.js';
import type { HostResult, Permit } from '../../../model/contract/progress.js';
import { failure } from '../../shared/activities.js';
import type { HostRun } from '../host-run.js';
import { drain, waitForSlot } from './drain.js';
import { inspectNode, isWayBack, stage } from './inspect.js';
import { advanceLive, applyLive, applySettings } from './live-changes.js';
import { watchProbation } from './probation.js';
import { enableFeatures } from './reboot.js';
import { switchOrReturn } from './switch.js';
import { commit, rolledBack } from './verify.js';

/** A plan older than this is made again once the slot is granted, which also proves that the host still answers. */
const PLAN_LIFE_MS = 60_000;
/** The run that is next for a slot plans again ahead of that, so that no time is lost between two nodes. */
const STALE_AFTER_MS = 40_000;
/** Behind a drain that is blocked for days, it stops. */
const MOST_EARLY_PLANS = 15;
const MOST_REPAIRS = 3;

interface Applied {
  plan: Plan;
  isOnProbation: boolean;
}

async function applyDrained(run: HostRun, plan: Plan, inspection: Inspection, permit: Permit): Promise<boolean> {
  const outage = await drain(run, permit, plan.target.fingerprint);
  // From here the node is half changed, so a cancellation comes too late.
  return CancellationScope.nonCancellable(async () => {
    await enableFeatures(run, permit, plan, inspection.timeouts.rebootMs);
    const isOnProbation = await switchOrReturn(run, plan, inspection, outage);
    const overrodeHalt = run.run.options.ignoreHalt && inspection.course.purpose === 'advance';
    if (overrodeHalt) await run.step('Committing', 'Letting the rollout go on').liftHalt(plan.fleetTarget);
    await run.step('Uncordoning', 'Returning the node to service').returnToService();
    return isOnProbation;
  });
}

/** A node that has failed its probation is drained, and so verified, unless no workload can notice the way back. */
function needsDrain({ cost, unverified }: Plan, { course, isDown }: Inspection): boolean {
  return unverified || (cost ?? 'live') !== 'live' || (course.purpose === 'rollback' && isDown);
}

/** Follows one course at the lowest cost that will do. Gives `undefined` if it went out of date before the cordon. */
async function follow(run: HostRun, inspection: Inspection, plansSoFar: number): Promise<Applied | undefined> {
  const { course, fallback } = inspection;
  const plan = await stage(run, inspection);
  if (!plan) return undefined;
  if (plan.liveAdvance === 'later') {
    await waitForSlot(run, { purpose: 'turn', target: plan.target.fingerprint });
    return undefined;
  }
  if (plan.liveAdvance && fallback) return { plan, isOnProbation: await advanceLive(run, plan, inspection, fallback) };
  await applyLive(run, plan, inspection);
  if (!needsDrain(plan, inspection))
    return { plan, isOnProbation: await commit(run, plan.target, !isWayBack(inspection)) };
  const planned = Date.now();
  const permit = await waitForSlot(run, {
    purpose: course.purpose,
    target: plan.target.fingerprint,
    staleAt: plansSoFar < MOST_EARLY_PLANS ? planned + STALE_AFTER_MS : undefined,
  });
  if (!permit || Date.now() - planned >= PLAN_LIFE_MS) return undefined;
  return { plan, isOnProbation: await applyDrained(run, plan, inspection, permit) };
}

/** If something undoes each repair at once, the reconciler's backoff keeps that from being a hot loop. */
function keepsDrifting({ name }: HostRun) {
  const message = `Something on ${name} undoes its repairs. "casement plan" shows what.`;
  return failure({ reason: 'KeepsDrifting', message });
}

function outcomeOf(first: Inspection, { target, changes }: Plan, hasChanged: boolean): HostResult['outcome'] {
  if (first.committed?.fingerprint !== target.fingerprint || first.settings?.isNew) return 'upgraded';
  return hasChanged || changes.length > 0 ? 'repaired' : 'unchanged';
}

/** Gives whether any differed. */
async function applyDueSettings(run: HostRun, { course, settings, isOnProbation }: Inspection): Promise<boolean> {
  run.isRepair = course.purpose === 'repair' && !settings?.isNew && !isOnProbation;
  if (settings) await applySettings(run, settings.changes);
  return settings?.changes !== undefined;
}

/** False if the node is to advance next, or has not passed its probation. */
async function staysOnCourse(run: HostRun, { thenAdvance }: Inspection['course'], { isOnProbation }: Applied) {
  return !thenAdvance && (!isOnProbation || (await watchProbation(run)) === 'passed');
}

/** Brings a node that has joined as far towards its desired state as the rollout allows. */
export async function converge(run: HostRun, first: Inspection): Promise<HostResult> {
  let hasChanged = false;
  for (let inspection = first, repairs = 0, plans = 0; ; inspection = await inspectNode(run)) {
    const { course } = inspection;
    if (await applyDueSettings(run, inspection)) hasChanged = true;
    if (inspection.isOnProbation) {
      await watchProbation(run);
      continue;
    }
    const applied = await follow(run, inspection, plans++);
    if (!applied) continue;
    const { plan } = applied;
    if (course.purpose === 'rollback') throw rolledBack(course.cause, plan.target);
    hasChanged ||= plan.changes.length > 0;
    if (course.thenAdvance && ++repairs > MOST_REPAIRS) throw keepsDrifting(run);
    if (await staysOnCourse(run, course, applied)) return finish(run, outcomeOf(first, plan, hasChanged), course, plan);
  }
}

function finish(run: HostRun, outcome: HostResult['outcome'], { refusal }: Inspection['course'], { target }: Plan) {
  // Unlike a halt, this shows nowhere but on the host, so the reconciler's run fails for it too.
  if (refusal?.reason === 'HostConflict') throw failure(refusal);
  if (refusal) run.refuse(refusal);
  return run.result(outcome, `${run.name} ${refusal ? 'stays' : 'is up to date'} on release ${target.release}`);
}
