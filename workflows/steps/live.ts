// Changes that need no drain.

import { CancellationScope } from '@temporalio/workflow';
import type { Inspection } from '../../activities/identify.js';
import type { Plan } from '../../activities/stage.js';
import { isFaultOfChange } from '../../model/reasons.js';
import type { Target } from '../../model/resources.js';
import { failure, noticeOf } from './activities.js';
import type { HostRun } from './host-run.js';
import { commit, waitUntilReady } from './verify.js';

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
  const expected = { kubernetesVersion: target.kubernetesVersion, daemonSets: [], ...restart };
  await run.yielding(() => waitUntilReady(run, expected, timeouts.readyMs));
}

/** Takes a serving node to a new target. If that fails, it halts the rollout and goes back, also with no drain. */
export function advanceLive(run: HostRun, plan: Plan, inspection: Inspection, previous: Target): Promise<void> {
  return CancellationScope.nonCancellable(async () => {
    try {
      await applyLive(run, plan, inspection);
      await commit(run, plan.target);
    } catch (error) {
      const { reason, message } = noticeOf(error);
      if (!isFaultOfChange(reason)) throw error;
      await run
        .step('Halting', 'Halting the rollout')
        .haltRollout({ target: plan.fleetTarget, host: run.name, message });
      const back = await run.step('Staging', 'Planning the way back').stageFiles(previous.fingerprint, previous);
      if (!back) throw error;
      await applyLive(run, back, inspection);
      await commit(run, previous);
      throw failure({ reason: 'RolledBack', message: `${message} The node is back on release ${previous.release}.` });
    }
    if (run.run.options.ignoreHalt)
      await run.step('Committing', 'Letting the rollout go on').liftHalt(plan.fleetTarget);
  });
}
