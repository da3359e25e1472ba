// The steps of an upgrade, a repair and a rollback.

import type { Inspection } from '../../../activities/host/identify.js';
import type { Plan } from '../../../activities/host/stage.js';
import type { HostResult, DisruptionGrant } from '../../../model/contract/progress.js';
import { finishOnceBegun } from '../../common/cancellation.js';
import { failure } from '../../common/failures.js';
import type { HostRun } from '../host-run.js';
import { drain } from './drain.js';
import { inspectNode, stage } from './inspect.js';
import { applyLiveChanges, applySettings, upgradeWithoutDrain } from './live-changes.js';
import { watchProbation } from './probation.js';
import { enableFeatures } from './reboot.js';
import { waitForPermitOrReplan } from './slot.js';
import { switchOrRollBack } from './switch.js';
import { commitChange, rolledBack, type Committed } from './verify.js';

/** A plan older than this is made again once the slot is granted, which also checks that the host still answers. */
const PLAN_LIFE_MS = 60_000;
/** The run that is next for a slot plans again after this time, so that no time is lost between two nodes. */
const STALE_AFTER_MS = 40_000;
/** That run stops planning ahead after this many plans, because the node before it may be blocked for days. */
const MAX_EARLY_PLANS = 15;
const MAX_REPAIRS = 3;

/**
 * Brings a node that has joined as close to its desired state as the rollout allows. Each round starts from a new
 * inspection. There is a further round if the plan went out of date, if a repair had to come before the upgrade, or if
 * the node failed its probation and must be rolled back.
 */
export async function converge(run: HostRun, first: Inspection): Promise<HostResult> {
  let hasChanged = false;
  let [plans, repairs] = [0, 0];
  for (let inspection = first; ; inspection = await inspectNode(run)) {
    const { decision } = inspection;
    const { settingsChanged } = await applyDueSettings(run, inspection);
    hasChanged ||= settingsChanged;
    if (inspection.isOnProbation) {
      await watchProbation(run);
      continue;
    }

    const applied = await stageAndApply(run, inspection, plans++);
    if (applied === 'replan') continue;
    const { plan } = applied;
    if (decision.purpose === 'rollback') throw rolledBack(decision.cause, plan.target);
    hasChanged ||= plan.changes.length > 0;
    if (decision.thenAdvance) {
      assertNotDriftingAgain(run, ++repairs);
      continue;
    }
    if (applied.isOnProbation && (await watchProbation(run)) !== 'passed') continue;
    return finish(run, describeOutcome(first, plan, hasChanged), decision, plan);
  }
}

/** Applies the settings that need no restart. They come first, so that they never wait for a slot or a halt. */
async function applyDueSettings(run: HostRun, { decision, settings, isOnProbation }: Inspection) {
  run.isRepair = decision.purpose === 'repair' && !settings?.isNew && !isOnProbation;
  if (settings) await applySettings(run, settings.changes);
  return { settingsChanged: settings?.changes !== undefined };
}

/** Stages the files, and applies the plan with as little disruption as it allows. */
async function stageAndApply(
  run: HostRun,
  inspection: Inspection,
  plansSoFar: number,
): Promise<(Committed & { plan: Plan }) | 'replan'> {
  const { decision, fallback } = inspection;
  const plan = await stage(run, inspection);
  if (plan === 'outdated') return 'replan';

  if (plan.liveAdvance === 'later') {
    // Another host tries the change first.
    await waitForPermitOrReplan(run, { purpose: 'liveUpgrade', target: plan.target.fingerprint });
    return 'replan';
  }
  if (plan.liveAdvance && fallback) return { plan, ...(await upgradeWithoutDrain(run, plan, inspection, fallback)) };

  await applyLiveChanges(run, plan, inspection);
  if (!needsDrain(plan, inspection)) return { plan, ...(await commitChange(run, plan, inspection)) };

  const plannedAt = Date.now();
  const permit = await waitForPermitOrReplan(run, {
    purpose: decision.purpose,
    target: plan.target.fingerprint,
    staleAt: plansSoFar < MAX_EARLY_PLANS ? plannedAt + STALE_AFTER_MS : undefined,
  });
  if (permit === 'replan' || Date.now() - plannedAt >= PLAN_LIFE_MS) return 'replan';
  return { plan, ...(await drainAndSwitch(run, plan, inspection, permit)) };
}

/** Reports whether the plan is disruptive, follows an unfinished change, or rolls back a node that is down. */
function needsDrain({ cost, unverified }: Plan, { decision, isDown }: Inspection): boolean {
  return unverified || (cost ?? 'live') !== 'live' || (decision.purpose === 'rollback' && isDown);
}

async function drainAndSwitch(
  run: HostRun,
  plan: Plan,
  inspection: Inspection,
  permit: DisruptionGrant,
): Promise<Committed> {
  const outage = await drain(run, permit, plan.target.fingerprint);
  // Cancelling has no effect after this point, because it would leave the node half changed.
  return finishOnceBegun(async () => {
    await enableFeatures(run, permit, plan, inspection.timeouts.rebootMs);
    const committed = await switchOrRollBack(run, plan, inspection, outage);
    const overrodeHalt = run.options.ignoreHalt && inspection.decision.purpose === 'advance';
    if (overrodeHalt) await run.step('Committing', 'Letting the rollout go on').liftHalt(plan.fleetTarget);
    await run.step('Uncordoning', 'Returning the node to service').returnToService();
    return committed;
  });
}

/** Fails the run if something undoes each repair at once. The reconciler's backoff then slows the next tries down. */
function assertNotDriftingAgain({ name }: HostRun, repairs: number): void {
  if (repairs <= MAX_REPAIRS) return;
  const message = `Something on ${name} undoes its repairs. "casement plan" shows what.`;
  throw failure({ reason: 'KeepsDrifting', message });
}

function describeOutcome(first: Inspection, { target }: Plan, hasChanged: boolean): HostResult['outcome'] {
  if (first.committed?.fingerprint !== target.fingerprint || first.settings?.isNew) return 'upgraded';
  return hasChanged ? 'repaired' : 'unchanged';
}

/** Returns the run's result, and reports why the node stays on an older revision if it does. */
function finish(run: HostRun, outcome: HostResult['outcome'], { blockedBy }: Inspection['decision'], { target }: Plan) {
  // Unlike a halt, a conflict shows nowhere but on the host, so the reconciler's run fails for it too.
  if (blockedBy?.reason === 'HostConflict') throw failure(blockedBy);
  if (blockedBy) run.refuse(blockedBy);
  return run.result(outcome, `${run.name} ${blockedBy ? 'stays' : 'is up to date'} on release ${target.release}`);
}
