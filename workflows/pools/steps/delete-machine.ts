import type { DrainProgress } from '../../../activities/drain/drain.js';
import type { Move } from '../../../model/contract/pools.js';
import type { ReasonAndMessage } from '../../../model/contract/progress.js';
import { drainGaveUp, evictUntilDrained, MAX_DRAINS, type DrainSubject } from '../../common/drain.js';
import { waitForSlot } from '../../common/slot.js';
import type { PoolRun } from '../pool-run.js';

const drainSubject = (title = 'The drain'): DrainSubject => ({
  title,
  remedy:
    'The machine keeps running. Resolve that and run "casement pool resume", which also takes drain options such as --ignore-budgets.',
});

/** Deletes or removes the next machine. Any step may find that it should stay; the next move then uncordons it. */
export async function takeOutMachine(run: PoolRun, move: Extract<Move, { machine: string }>): Promise<void> {
  await waitForPoolSlot(run, move);
  const machine = await run.step('Inspecting', 'Choosing the machine').choosePoolMachine();
  if (!machine) return;
  const deleting =
    machine.replicas === undefined
      ? `Deleting ${machine.name}`
      : `Marking ${machine.name}, and lowering replicas to ${machine.replicas - 1}`;
  await drainAndDelete(run, machine.node && `Draining ${machine.node.name}`, deleting);
}

/** Waits until a machine may go. A move that takes no Node out waits only for a pause or a maintenance window. */
export function waitForPoolSlot(run: PoolRun, { machine, hasNode }: { machine?: string; hasNode: boolean }) {
  return waitForSlot({
    subject: drainSubject(machine && `Draining ${machine}`),
    first: { reason: 'Inspecting', message: 'Requesting a slot' },
    request: ({ reason, message }, reasonMs) => run.step(reason, message).awaitPoolSlot(hasNode, reasonMs),
  });
}

/**
 * Drains the machine in the pool's record, as far as its owner's rules allow now, and lets Cluster API delete it.
 * The two steps show these messages. A machine without a Node has no `draining` step.
 */
export async function drainAndDelete(run: PoolRun, draining: string | undefined, deleting: string): Promise<void> {
  const subject = drainSubject(draining);
  const startedAt = Date.now();
  const evict = ({ reason, message }: ReasonAndMessage, progress: DrainProgress) =>
    run.step(reason, message).drainPoolMachine(progress);

  for (let drains = 0; drains < MAX_DRAINS; drains++) {
    if (draining) {
      const outcome = await evictUntilDrained({ subject, firstMessage: draining, startedAt, evict });
      if (outcome === 'slotLost') return;
    }
    const next = await run.step('DeletingMachine', deleting).deletePoolMachine();
    if (next !== 'drainAgain') return;
  }
  throw drainGaveUp(subject, `${MAX_DRAINS} tries`, 'Pods keep landing on the node');
}
