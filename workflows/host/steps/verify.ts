import { sliceMs } from '../../../model/contract/pacing.js';
import type { Notice } from '../../../model/contract/progress.js';
import type { TargetSummary } from '../../../model/desired-state/resources.js';
import type { Expectation } from '../../../model/verification/readiness.js';
import { failure } from '../../shared/activities.js';
import type { HostRun } from '../host-run.js';

/** Short, since each check also looks whether the fleet has named the way back. */
const LONGEST_CHECK_MS = 15_000;

/** Time in which the engine could not look, as when the API server was away, does not count. */
async function waitForNode(run: HostRun, expected: Expectation, timeoutMs: number): Promise<Notice | undefined> {
  let awaited: Notice | undefined = { reason: 'Verifying', message: 'Checking the Node' };
  for (let waited = 0; awaited && (waited === 0 || waited < timeoutMs);) {
    const [started, forMs] = [Date.now(), Math.min(sliceMs(waited), LONGEST_CHECK_MS, timeoutMs - waited)];
    // A node that is about to pass may finish.
    const advancingTo = waited < LONGEST_CHECK_MS ? undefined : expected.advancingTo;
    awaited = await run.step(awaited.reason, awaited.message).checkNode({ ...expected, advancingTo }, forMs);
    waited += Math.max(1, Math.min(Date.now() - started, forMs));
  }
  return awaited;
}

/** Waits until the node is Ready, with its serving certificate and its DaemonSets' pods, and then runs a pod on it. */
export async function waitUntilReady(run: HostRun, expected: Expectation, timeoutMs: number): Promise<void> {
  const awaited = await waitForNode(run, expected, timeoutMs);
  if (awaited) {
    const { reason, logs } = await run.step(awaited.reason, "Reading the services' logs").explainTimeout();
    throw failure({ reason, message: `${run.name} was not ready in time. ${awaited.message}. ${logs}` });
  }
  if (expected.overlay !== 'toStart')
    await run.step('Verifying', 'Running a probe pod').probeNode(expected.advancingTo);
}

/** Gives whether the node is on probation. */
export function commit(run: HostRun, target: TargetSummary, mayFallBack = true): Promise<boolean> {
  return run.step('Committing', `Recording release ${target.release} as verified`).commitHost(target, mayFallBack);
}

export const rolledBack = (cause: string | undefined, { release }: TargetSummary) =>
  failure({ reason: 'RolledBack', message: `${cause ?? ''} The node is back on release ${release}.` });
