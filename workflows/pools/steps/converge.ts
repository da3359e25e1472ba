import { makeContinueAsNewFunc, workflowInfo } from '@temporalio/workflow';
import { POOL_WORKFLOWS, type Move, type Wait } from '../../../model/contract/pools.js';
import type { Notice } from '../../../model/contract/progress.js';
import { failure } from '../../shared/activities.js';
import type { PoolRun } from '../pool-run.js';
import { drainAndDelete, takeOut, waitForSlot } from './delete-machine.js';

/** A machine costs about a hundred events. */
const MOST_HISTORY_EVENTS = 4000;

const REASONS = { repoint: 'Repointing', resize: 'Resizing', restore: 'RestoringStrategy' } as const;

/** The record holds all that the next run needs, and the claim passes to it. */
async function keepHistoryShort({ ref, progress }: PoolRun): Promise<void> {
  if (workflowInfo().historyLength < MOST_HISTORY_EVENTS) return;
  await makeContinueAsNewFunc({ workflowType: POOL_WORKFLOWS.tend })(ref, progress.linesSoFar);
}

async function awaitMove(run: PoolRun): Promise<Exclude<Move, Wait>> {
  let shown: Notice & { patient?: boolean } = { reason: 'Inspecting', message: 'Looking at the pool' };
  for (let since = Date.now(); ;) {
    await keepHistoryShort(run);
    const move: Move = await run.step(shown.reason, shown.message).awaitPoolMove(Date.now() - since, !!shown.patient);
    if (move.do !== 'wait') return move;
    // The time that a person or the control plane takes does not count against the deadline.
    if (move.patient !== shown.patient) since = Date.now();
    shown = move;
  }
}

/** Makes one move after another until the pool is as its record asks. Gives how it stands then. */
export async function converge(run: PoolRun): Promise<string> {
  for (;;) {
    const move = await awaitMove(run);
    switch (move.do) {
      case 'finish':
        return move.message;
      case 'halt': {
        const ways = `"casement pool status ${run.ref.pool}" shows more; "pool resume" goes on, and "pool rollback" undoes an open rollout, or else drops the rest of this change.`;
        throw failure({ reason: move.reason, message: `${move.message} No further machine goes. ${ways}` });
      }
      case 'replace':
      case 'remove':
        await takeOut(run, move.hasNode);
        break;
      case 'surge':
        await waitForSlot(run, false);
        await run.step('Surging', move.message).changeDeployment(move.do);
        break;
      case 'drain':
        await drainAndDelete(run, { draining: move.message, deleting: "Taking Casement's pre-drain hook off" });
        break;
      case 'unhook':
        await run.step('Unhooking', move.message).unhookPoolMachines();
        break;
      case 'endTurn':
        await run.step('BackInService', move.message).endPoolTurn();
        break;
      default:
        await run.step(REASONS[move.do], move.message).changeDeployment(move.do);
    }
  }
}
