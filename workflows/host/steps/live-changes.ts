// Changes that need no drain.

import { CancellationScope } from '@temporalio/workflow';
import type { Inspection } from '../../../activities/host/identify.js';
import type { Plan } from '../../../activities/host/stage.js';
import { YIELDED } from '../../../model/contract/progress.js';
import { hasCategory } from '../../../model/contract/reasons/index.js';
import type { TargetSummary } from '../../../model/desired-state/resources.js';
import { failure, noticeOf } from '../../shared/activities.js';
import type { HostRun } from '../host-run.js';
import { commit, rolledBack, waitUntilReady } from './verify.js';

export function applySettings(run: HostRun, what = 'the settings that need no restart'): Promise<void> {
  return run.step('Applying', `Applying at once: ${what}`).applySettings();
}

export async function applyLive(run: HostRun, { target, live, unverified }: Plan, { timeouts }: Inspection) {
  if (live.length === 0) return;
  const step = run.step('Applying', `Applying at once: ${live.map(({ summary }) => summary).join('; ')}`);
  const restart = await step.applyLiveChanges(
    target,
    live.map(({ id }) => id),
  );
  if (!restart.kubeletStartedAt || unverified) return;
  const expected = {
    kubernetesVersion: target.kubernetesVersion,
    fingerprint: target.fingerprint,
    daemonSets: [],
    ...restart,
  };
  await run.yielding(() => waitUntilReady(run, expected, timeouts.readyMs));
}

async function goBack(run: HostRun, inspection: Inspection, previous: TargetSummary): Promise<void> {
  const back = await run.step('Staging', 'Planning the way back').stageFiles(previous.fingerprint);
  // The next run drains the node for it.
  if (!back || (back.cost ?? 'live') !== 'live')
    throw failure({ reason: YIELDED, message: 'Starting over, to go back' });
  await applyLive(run, back, inspection);
  await commit(run, previous);
}

/**
 * Takes a serving node to a new target. If that fails, it halts the rollout and goes back, also with no drain.
 * Gives whether the node is on probation.
 */
export function advanceLive(run: HostRun, plan: Plan, inspection: Inspection, previous: TargetSummary) {
  return CancellationScope.nonCancellable(async () => {
    try {
      await applyLive(run, plan, inspection);
      const isOnProbation = await commit(run, plan.target);
      if (run.run.options.ignoreHalt)
        await run.step('Committing', 'Letting the rollout go on').liftHalt(plan.fleetTarget);
      return isOnProbation;
    } catch (error) {
      const { reason, message } = noticeOf(error);
      if (!hasCategory(reason, 'badChange') || previous.fingerprint === plan.target.fingerprint) throw error;
      await run
        .step('Halting', 'Halting the rollout')
        .haltRollout({ target: plan.fleetTarget, host: run.name, message });
      await goBack(run, inspection, previous);
      throw rolledBack(message, previous);
    }
  });
}
