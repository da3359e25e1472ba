import type { Inspection } from '../../../activities/host/identify.js';
import type { Plan } from '../../../activities/host/stage.js';
import type { Notice } from '../../../model/contract/progress.js';
import { hasCategory } from '../../../model/contract/reasons/index.js';
import type { TargetSummary } from '../../../model/desired-state/resources.js';
import { failure, noticeOf } from '../../shared/activities.js';
import type { HostRun } from '../host-run.js';
import { whileDrained, type Outage } from './drain.js';
import { isWayBack } from './inspect.js';
import { commit, rolledBack, waitUntilReady } from './verify.js';

/** Trouble of the engine's own stays what it is, and the next run goes on with the way back. */
function rollbackFailed(cause: string, error: unknown): unknown {
  const { reason, message } = noticeOf(error);
  if (!hasCategory(reason, 'badChange')) return error;
  const again = `Switching back failed too, so it stays cordoned: ${message}`;
  return failure({ reason: 'RollbackFailed', message: `${cause} ${again}` });
}

/**
 * Switches a drained node and verifies it. If that fails, it halts the rollout and switches back.
 * Gives whether the node is on probation.
 */
export async function switchOrReturn(run: HostRun, plan: Plan, inspection: Inspection, outage: Outage) {
  const { course, fallback, timeouts } = inspection;

  async function switchTo(target: TargetSummary, verb: string, advancingTo?: string): Promise<void> {
    const restart = await whileDrained(run, outage.permit, () =>
      run.step('Switching', `${verb} release ${target.release}`).switchHost(outage.permit, target),
    );
    const { kubernetesVersion, fingerprint } = target;
    const { daemonSets, isOwnCordon } = outage;
    const expected = { kubernetesVersion, fingerprint, advancingTo, daemonSets, isOwnCordon, ...restart };
    await waitUntilReady(run, expected, timeouts.readyMs);
  }

  async function goBack(target: TargetSummary, cause: string): Promise<boolean> {
    try {
      await switchTo(target, 'Switching back to');
      return await commit(run, target);
    } catch (error) {
      throw rollbackFailed(cause, error);
    }
  }

  async function haltAndGoBack(target: TargetSummary, { message }: Notice): Promise<never> {
    const halt = () =>
      run.step('Halting', 'Halting the rollout').haltRollout({ target: plan.fleetTarget, host: run.name, message });
    // A node that was down already speaks against the target only if the old one then works.
    if (outage.permit === 'slot') await halt();
    await goBack(target, message);
    if (outage.permit === 'down') await halt();
    throw rolledBack(message, target);
  }

  if (course.purpose === 'rollback') return goBack(plan.target, course.cause ?? '');
  const mayBeFirst = course.purpose === 'advance' && plan.isUnproven;
  const hasPulls = mayBeFirst && (await run.step('Switching', 'Noting what the node can pull').notePulls());
  try {
    await switchTo(plan.target, 'Switching to', course.purpose === 'advance' ? course.target : undefined);
    if (hasPulls) await run.step('Verifying', 'Pulling images with probe pods').comparePulls();
    return await commit(run, plan.target, !isWayBack(inspection));
  } catch (error) {
    const fault = noticeOf(error);
    if (!fallback || fallback.fingerprint === plan.target.fingerprint || !hasCategory(fault.reason, 'badChange'))
      throw error;
    return haltAndGoBack(fallback, fault);
  }
}
