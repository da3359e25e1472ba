import { makeContinueAsNewFunc } from '@temporalio/workflow';
import { POOL_WORKFLOWS, type Move } from '../../../model/contract/pools.js';
import type { ReasonAndMessage } from '../../../model/contract/progress.js';
import { failure } from '../../common/failures.js';
import { isHistoryFull } from '../../common/history.js';
import type { PoolRun } from '../pool-run.js';
import { drainAndDelete, takeOutMachine, waitForPoolSlot } from './delete-machine.js';

const REASONS = { repoint: 'Repointing', resize: 'Resizing', restore: 'RestoringStrategy' } as const;

/** Waits until there is something to do, and shows meanwhile what the pool waits for. */
async function waitForNextMove(run: PoolRun): Promise<Exclude<Move, { do: 'wait' }>> {
  let shown: ReasonAndMessage & { noDeadline?: boolean } = { reason: 'Inspecting', message: 'Inspecting the pool' };
  let since = Date.now();
  for (;;) {
    // The record has all that `tendPool` needs to continue, and the lock passes to it.
    if (isHistoryFull())
      await makeContinueAsNewFunc({ workflowType: POOL_WORKFLOWS.tend })(run.ref, run.progress.linesSoFar);
    const step = run.step(shown.reason, shown.message);
    const move: Move = await step.awaitPoolMove(Date.now() - since, !!shown.noDeadline);
    if (move.do !== 'wait') return move;
    // The time that a person or the control plane takes does not count against the deadline.
    if (move.noDeadline !== shown.noDeadline) since = Date.now();
    shown = move;
  }
}

/** Makes one move after another until the pool matches its record. Returns a line that describes the pool's state. */
export async function reconcilePool(run: PoolRun): Promise<string> {
  for (;;) {
    const move = await waitForNextMove(run);
    switch (move.do) {
      case 'finish':
        return move.message;
      case 'halt': {
        const remedy = `See "casement pool status ${run.ref.pool}". Then run "pool resume" to continue, or "pool rollback" to undo an unfinished rollout or drop the rest of this change.`;
        throw failure({ reason: move.reason, message: `${move.message} No more machines are deleted. ${remedy}` });
      }
      case 'replace':
      case 'remove':
        await takeOutMachine(run, move);
        break;
      case 'surge':
        await waitForPoolSlot(run, { hasNode: false });
        await run.step('Surging', move.message).changeDeployment(move.do);
        break;
      case 'drain':
        await drainAndDelete(run, move.message, "Removing Casement's pre-drain hook");
        break;
      case 'unhook':
        await run.step('Unhooking', move.message).unhookPoolMachines();
        break;
      case 'endDisruption':
        await run.step('BackInService', move.message).endPoolDisruption();
        break;
      default:
        await run.step(REASONS[move.do], move.message).changeDeployment(move.do);
    }
  }
}
