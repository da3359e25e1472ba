import type { Inspection } from '../../activities/identify.js';
import type { Plan } from '../../activities/stage.js';
import type { Notice } from '../../model/progress.js';
import { isFaultOfChange } from '../../model/reasons.js';
import type { Target } from '../../model/resources.js';
import { failure, noticeOf } from './activities.js';
import type { HostRun } from './host-run.js';
import { whileDrained, type Outage } from './out-of-service.js';
import { commit, waitUntilReady } from './verify.js';

/** Switches a drained node and verifies it. If that fails, it halts the rollout and switches back. */
export async function switchOrReturn(run: HostRun, plan: Plan, { committed, timeouts }: Inspection, outage: Outage) {
  async function switchTo(target: Target, verb: string): Promise<void> {
    const restart = await whileDrained(run, outage.permit, () =>
      run.step('Switching', `${verb} release ${target.release}`).switchHost(outage.permit, target),
    );
    const expected = { kubernetesVersion: target.kubernetesVersion, daemonSets: outage.daemonSets, ...restart };
    await waitUntilReady(run, expected, timeouts.readyMs);
    await commit(run, target);
  }

  async function switchBack(previous: Target, { message }: Notice): Promise<Notice> {
    const halt = () =>
      run.step('Halting', 'Halting the rollout').haltRollout({ target: plan.fleetTarget, host: run.name, message });
    // A node that was down already speaks against the target only if the old one then works.
    if (outage.permit === 'slot') await halt();
    try {
      await switchTo(previous, 'Switching back to');
    } catch (error) {
      const again = noticeOf(error).message;
      return {
        reason: 'RollbackFailed',
        message: `${message} Switching back failed too, so it stays cordoned: ${again}`,
      };
    }
    if (outage.permit === 'down') await halt();
    return { reason: 'RolledBack', message: `${message} The node is back on release ${previous.release}.` };
  }

  try {
    await switchTo(plan.target, 'Switching to');
  } catch (error) {
    const fault = noticeOf(error);
    if (!committed || committed.fingerprint === plan.target.fingerprint || !isFaultOfChange(fault.reason)) throw error;
    throw failure(await switchBack(committed, fault));
  }
}
