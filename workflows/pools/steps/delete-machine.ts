import { drainGaveUp } from '../../../model/contract/pools.js';
import type { Notice } from '../../../model/contract/progress.js';
import { failure } from '../../shared/activities.js';
import type { PoolRun } from '../pool-run.js';

const MOST_DRAINS = 5;

/** With no Node to take out, only a pause or a maintenance window is waited for. */
export async function waitForSlot(run: PoolRun, hasNode: boolean): Promise<void> {
  let shown: Notice | undefined = { reason: 'Inspecting', message: 'Asking for a slot' };
  for (let since = Date.now(); shown;) {
    const { reason, message }: Notice = shown;
    shown = await run.step(reason, message).awaitPoolSlot(hasNode, Date.now() - since);
    // The time of a pause does not count against a blocked drain's deadline.
    if (shown?.reason !== reason) since = Date.now();
  }
}

/** False if the machine may no longer be out of service. */
async function drain(run: PoolRun, message: string, started: number): Promise<boolean> {
  let uids: string[] | undefined;
  for (let shown: Notice = { reason: 'Draining', message }; ;) {
    const report = await run.step(shown.reason, shown.message).drainPoolMachine(Date.now() - started, uids);
    if (!report || report.state === 'drained') return !!report;
    if (report.overdue) throw failure(drainGaveUp(message, report.timeout, report.message));
    uids = report.uids;
    shown = { reason: report.state === 'blocked' ? 'DrainBlocked' : 'Draining', message: report.message };
  }
}

/** Drains the machine in the record, as far as its owner's rules allow now, and lets Cluster API go on with it. */
export async function drainAndDelete(run: PoolRun, steps: { draining?: string; deleting: string }): Promise<void> {
  const started = Date.now();
  for (let drains = 0; drains < MOST_DRAINS; drains++) {
    if (steps.draining && !(await drain(run, steps.draining, started))) return;
    if ((await run.step('DeletingMachine', steps.deleting).deletePoolMachine()) !== 'drainAgain') return;
  }
  throw failure(drainGaveUp(steps.draining ?? 'The drain', `${MOST_DRAINS} tries`, 'Pods keep landing on the node'));
}

/** Any step may find that the machine should stay after all. The next move then returns it to service. */
export async function takeOut(run: PoolRun, hasNode: boolean): Promise<void> {
  await waitForSlot(run, hasNode);
  const victim = await run.step('Inspecting', 'Choosing the machine').choosePoolMachine();
  if (!victim) return;
  const deleting =
    victim.replicas === undefined
      ? `Deleting ${victim.name}`
      : `Marking ${victim.name}, and lowering replicas to ${victim.replicas - 1}`;
  await drainAndDelete(run, { draining: victim.node && `Draining ${victim.node.name}`, deleting });
}
