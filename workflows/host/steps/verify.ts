import type { Inspection } from '../../../activities/host/identify.js';
import type { Plan } from '../../../activities/host/stage.js';
import { FLEET_CHECK_MS, sliceMs } from '../../../model/contract/pacing.js';
import type { ReasonAndMessage } from '../../../model/contract/progress.js';
import type { TargetSummary } from '../../../model/desired-state/resources.js';
import type { Expectation } from '../../../model/verification/readiness.js';
import { failure } from '../../common/failures.js';
import type { HostRun } from '../host-run.js';

/** Waits until the node is Ready, with its serving certificate and its DaemonSets' pods, and then runs a pod on it. */
export async function waitUntilReady(run: HostRun, expected: Expectation, timeoutMs: number): Promise<void> {
  const missing = await waitForNode(run, expected, timeoutMs);
  if (missing) {
    const { reason, logs } = await run.step(missing.reason, "Reading the services' logs").explainTimeout();
    throw failure({ reason, message: `${run.name} was not ready in time. ${missing.message}. ${logs}` });
  }
  if (expected.overlay !== 'toStart')
    await run.step('Verifying', 'Running a probe pod').probeNode(expected.advancingTo);
}

/**
 * Returns what is still missing at the timeout, or nothing once the node is as expected.
 * Time in which no check was possible, such as an outage of the API server, does not count.
 */
async function waitForNode(run: HostRun, expected: Expectation, timeoutMs: number) {
  let missing: ReasonAndMessage | undefined = { reason: 'Verifying', message: 'Checking the Node' };
  let waitedMs = 0;
  do {
    const started = Date.now();
    const forMs = Math.min(sliceMs(waitedMs), FLEET_CHECK_MS, timeoutMs - waitedMs);
    // The first checks ignore that the change may have been withdrawn, so that a node that is about to pass can finish.
    const advancingTo = waitedMs < FLEET_CHECK_MS ? undefined : expected.advancingTo;
    missing = await run.step(missing.reason, missing.message).admitAndCheckNode({ ...expected, advancingTo }, forMs);
    waitedMs += Math.max(1, Math.min(Date.now() - started, forMs));
  } while (missing && waitedMs < timeoutMs);
  return missing;
}

/** The state of a node whose revision has been recorded as verified. */
export type Committed = 'onProbation' | 'verified';

/** Records on the host and in its status that this revision is verified. */
export async function commit(run: HostRun, target: TargetSummary, { mayFallBack = true } = {}): Promise<Committed> {
  const step = run.step('Committing', `Recording release ${target.release} as verified`);
  return (await step.commitHost(target, mayFallBack)) ? 'onProbation' : 'verified';
}

/** Commits a plan. A node that the fleet has rolled back has no older revision to fall back on. */
export function commitChange(run: HostRun, plan: Plan, { decision, fallback }: Inspection): Promise<Committed> {
  return commit(run, plan.target, { mayFallBack: decision.purpose !== 'advance' || !!fallback });
}

export async function haltRollout(run: HostRun, plan: Plan, message: string): Promise<void> {
  await run.step('Halting', 'Halting the rollout').haltRollout({ target: plan.fleetTarget, host: run.name, message });
}

export const rolledBack = (cause: string | undefined, { release }: TargetSummary) =>
  failure({ reason: 'RolledBack', message: `${cause ?? ''} The node is back on release ${release}.` });
