import type { Notice } from '../../model/progress.js';
import type { Expectation } from '../../model/readiness.js';
import { failure } from './activities.js';
import type { HostRun } from './host-run.js';

/** `whileWaiting` runs between looks, and may throw to leave off. */
export async function waitUntilReady(
  run: HostRun,
  expected: Expectation,
  timeoutMs: number,
  whileWaiting?: () => void,
) {
  const deadline = Date.now() + timeoutMs;
  let awaited: Notice | undefined = { reason: 'Verifying', message: 'Checking the Node' };
  for (; ; whileWaiting?.()) {
    awaited = await run.step(awaited.reason, awaited.message).checkNode(expected, deadline - Date.now());
    if (!awaited) return;
    if (Date.now() >= deadline) break;
  }
  const logs = await run.step(awaited.reason, "Reading the services' logs").readLogs();
  throw failure({ reason: awaited.reason, message: `${run.name} was not ready in time. ${awaited.message}. ${logs}` });
}
