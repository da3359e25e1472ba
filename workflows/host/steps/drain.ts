import { sleep } from '@temporalio/workflow';
import type { DrainProgress } from '../../../activities/drain/drain.js';
import type { SlotAnswer } from '../../../activities/locking/slots.js';
import { sliceMs } from '../../../model/contract/pacing.js';
import type { Notice, Permit, SlotNeed } from '../../../model/contract/progress.js';
import { failure, noticeOf } from '../../shared/activities.js';
import type { HostRun } from '../host-run.js';
import { applySettings } from './live-changes.js';

/** A node that is cordoned and empty. */
export interface Outage {
  permit: Permit;
  /** Those whose pods were ready on it before. */
  daemonSets: string[];
  /** The cordon is not an operator's. */
  isOwnCordon?: boolean;
}

type Waiting = Extract<SlotAnswer, { waiting: Notice }>;

/** How long a drain keeps its slot while it is blocked by something that waiting will not cure. */
const MOST_WASTED_MS = 120_000;
/** How often a node is drained again for one step. */
const MOST_DRAINS = 5;

const blocked = (message: string) => failure({ reason: 'DrainBlocked', message });

function gaveUp(after: string, why: string) {
  const remedy = 'Resolve that, or override it by name: --ignore-budgets, or drain.ignoreBudgets, passes a budget.';
  return blocked(`The drain gave up after ${after}. ${why}. ${remedy}`);
}

/** Waits before the next request. A run by hand that cannot drain its node gives up at its drain's timeout. */
async function awaitTurn(run: HostRun, answer: Waiting, waitedMs: number, blockedMs: number): Promise<void> {
  const { patience, waiting, headStartMs = 0 } = answer;
  if (patience && blockedMs >= patience.ms) throw gaveUp(patience.timeout, waiting.message);
  const leftMs = (patience?.ms ?? Infinity) - blockedMs;
  // The head start is for a long queue, which says nothing of when a pod will go.
  const pacedMs = waiting.reason === 'DrainBlocked' ? blockedMs : waitedMs + headStartMs;
  await (leftMs < sliceMs(pacedMs) ? run.yielding(() => sleep(leftMs)) : run.pause(pacedMs));
}

const isDueToReplan = ({ hasTurn }: HostRun, { staleAt = Infinity }: SlotNeed) => hasTurn && Date.now() >= staleAt;

/**
 * Gives `undefined` when the run must plan again: its target is out of date, its node went down as it waited, or it is
 * next and its plan is stale.
 */
export async function waitForSlot(run: HostRun, need: SlotNeed): Promise<Permit | undefined> {
  const started = Date.now();
  let shown: Notice = { reason: 'RequestingSlot', message: 'Asking for leave to go out of service' };
  for (let wasUp = false, blockedSince = started; ;) {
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
    if (shown.reason !== 'DrainBlocked') blockedSince = Date.now();
    shown = answer.waiting;
    await awaitTurn(run, answer, Date.now() - started, Date.now() - blockedSince);
    if (isDueToReplan(run, need)) return undefined;
  }
}

/** Cordons the node, and waits until its pods have gone and its volumes are detached. `target` is what it is drained for. */
export async function drain(run: HostRun, permit: Permit, target?: string): Promise<Outage> {
  const cordon = await run.step('Draining', 'Cordoning the Node').cordonNode(permit);
  const started = Date.now();
  let progress: DrainProgress = {};
  let wastedSince: number | undefined;
  for (let shown: Notice = { reason: 'Draining', message: 'Evicting pods' }; ;) {
    const { reason, message } = shown;
    const evict = () => run.step(reason, message).evictPods(permit, Date.now() - started, { ...progress, target });
    // Pods that are already on their way out are waited for: giving way then would only drain the node twice.
    const mayYield = reason === 'DrainBlocked' || progress.emptySince !== undefined;
    const report = await (mayYield ? run.yielding(evict) : evict());
    if (report.state === 'drained') return { permit, ...cordon };
    if (report.overdue) throw gaveUp(report.timeout, report.message);
    wastedSince = report.wastesSlot ? (wastedSince ?? Date.now()) : undefined;
    if (wastedSince !== undefined && Date.now() - wastedSince >= MOST_WASTED_MS)
      throw gaveUp('2m, so that other nodes can have its slot', report.message);
    if (report.settingsDue) await applySettings(run);
    progress = { known: report.uids, emptySince: report.emptySince };
    shown = { reason: report.state === 'blocked' ? 'DrainBlocked' : 'Draining', message: report.message };
  }
}

/** Runs a step that stops services. If it finds that the drain no longer holds, the node is drained again. */
export async function whileDrained<T>(run: HostRun, permit: Permit, disrupt: () => Promise<T>): Promise<T> {
  for (let drains = 0; ; drains++) {
    try {
      return await disrupt();
    } catch (error) {
      const { reason, message } = noticeOf(error);
      if (reason !== 'NotDrained') throw error;
      if (drains === MOST_DRAINS)
        throw blocked(
          `${message} Something has undone ${MOST_DRAINS} drains in a row. Stop that, or use --ignore-pinned.`,
        );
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
