import type { Notice, Permit, SlotNeed } from '../../model/progress.js';
import { failure } from './activities.js';
import type { HostRun } from './host-run.js';

/** Gives `undefined` if the desired state has moved on from the one that the run staged. */
export async function waitForSlot(run: HostRun, need: SlotNeed): Promise<Permit | undefined> {
  let shown: Notice = { reason: 'RequestingSlot', message: 'Asking for leave to go out of service' };
  for (;;) {
    const answer = await run.step(shown.reason, shown.message).requestSlot(need);
    if (!('waiting' in answer)) return 'permit' in answer ? answer.permit : undefined;
    if (answer.waiting.message !== shown.message)
      await run.step(answer.waiting.reason, answer.waiting.message).showStatus();
    shown = answer.waiting;
    await run.pause();
  }
}

/** Cordons the node and waits until its pods have gone. Gives the DaemonSets that were ready on it. */
export async function drain(run: HostRun, permit: Permit): Promise<string[]> {
  const daemonSets = await run.step('Draining', 'Cordoning the Node').cordonNode(permit);
  const started = Date.now();
  for (let shown: Notice = { reason: 'Draining', message: 'Evicting pods' }; ; run.yieldIfAsked()) {
    const report = await run.step(shown.reason, shown.message).evictPods(permit, Date.now() - started);
    if (report.state === 'drained') return daemonSets;
    if (report.overdue) {
      const remedy = 'Resolve that, or override it with the drain option ignoreBudgets, evictUnmanaged or gracePeriod.';
      throw failure({
        reason: 'DrainBlocked',
        message: `The drain gave up after ${report.timeout}. ${report.message}. ${remedy}`,
      });
    }
    shown = { reason: report.state === 'blocked' ? 'DrainBlocked' : 'Draining', message: report.message };
  }
}

/** For work that does not depend on a staged target. */
export async function vacate(run: HostRun, purpose: SlotNeed['purpose']): Promise<Permit> {
  let permit: Permit | undefined;
  while (!permit) permit = await waitForSlot(run, { purpose });
  await drain(run, permit);
  return permit;
}
