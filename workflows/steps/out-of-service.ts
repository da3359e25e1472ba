import type { Notice, Permit, SlotNeed } from '../../model/progress.js';
import { failure, noticeOf } from './activities.js';
import type { HostRun } from './host-run.js';
import { applySettings } from './live.js';

/** A node that is cordoned and empty. */
export interface Outage {
  permit: Permit;
  /** Those whose pods were ready on it before. */
  daemonSets: string[];
}

const isDueToReplan = ({ hasTurn }: HostRun, { staleAt = Infinity }: SlotNeed) => hasTurn && Date.now() >= staleAt;

/**
 * Gives `undefined` when the run must plan again: its target is out of date, its node went down as it waited, or it is
 * next and its plan is stale.
 */
export async function waitForSlot(run: HostRun, need: SlotNeed): Promise<Permit | undefined> {
  const started = Date.now();
  let shown: Notice = { reason: 'RequestingSlot', message: 'Asking for leave to go out of service' };
  for (let wasUp = false; ;) {
    const ask = () => run.step(shown.reason, shown.message, 'main').requestSlot(need);
    run.hasTurn = false;
    let answer = await ask();
    for (; 'settingsDue' in answer; answer = await ask()) await applySettings(run);
    if ('permit' in answer) run.hasTurn = answer.permit === 'slot';
    if (!('waiting' in answer)) return 'permit' in answer ? answer.permit : undefined;
    if (wasUp && answer.isDown) return undefined;
    wasUp = !answer.isDown;
    if (answer.waiting.message !== shown.message)
      await run.step(answer.waiting.reason, answer.waiting.message, 'main').showStatus();
    shown = answer.waiting;
    await run.pause(Date.now() - started + (answer.headStartMs ?? 0));
    if (isDueToReplan(run, need)) return undefined;
  }
}

/** Cordons the node and waits until its pods have gone. */
export async function drain(run: HostRun, permit: Permit): Promise<Outage> {
  const daemonSets = await run.step('Draining', 'Cordoning the Node').cordonNode(permit);
  const started = Date.now();
  let uids: string[] | undefined;
  for (let shown: Notice = { reason: 'Draining', message: 'Evicting pods' }; ;) {
    const { reason, message } = shown;
    const evict = () => run.step(reason, message).evictPods(permit, Date.now() - started, uids);
    // Pods that are already on their way out are waited for: giving way then would only drain the node twice.
    const report = await (reason === 'DrainBlocked' ? run.yielding(evict) : evict());
    if (report.state === 'drained') return { permit, daemonSets };
    if (report.overdue) {
      const remedy = 'Resolve that, or override it with the drain option ignoreBudgets, evictUnmanaged or gracePeriod.';
      throw failure({
        reason: 'DrainBlocked',
        message: `The drain gave up after ${report.timeout}. ${report.message}. ${remedy}`,
      });
    }
    if (report.settingsDue) await applySettings(run);
    uids = report.uids;
    shown = { reason: report.state === 'blocked' ? 'DrainBlocked' : 'Draining', message: report.message };
  }
}

/** Runs a step that stops services. If it finds that a pod has landed since the drain, the node is drained again. */
export async function whileDrained<T>(run: HostRun, permit: Permit, disrupt: () => Promise<T>): Promise<T> {
  for (;;) {
    try {
      return await disrupt();
    } catch (error) {
      if (noticeOf(error).reason !== 'NotDrained') throw error;
      await drain(run, permit);
    }
  }
}

/** For work that does not depend on the wanted target. */
export async function vacate(run: HostRun, purpose: SlotNeed['purpose']): Promise<Outage> {
  let permit: Permit | undefined;
  while (!permit) permit = await waitForSlot(run, { purpose });
  return drain(run, permit);
}
