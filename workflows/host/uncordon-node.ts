import { CancellationScope } from '@temporalio/workflow';
import type { InputOf } from '../../model/api/inputs.js';
import type { HostResult } from '../../model/contract/progress.js';
import { HostRun } from './host-run.js';
import { stageAsItIs } from './steps/inspect.js';
import { settle, watchBoot } from './steps/reboot.js';

/** Returns a drained node to service, whoever cordoned it. One that was held for work by hand is verified first. */
export async function uncordonNode(input: InputOf<'uncordon'>): Promise<HostResult> {
  const run = await HostRun.begin('uncordon', input);
  return run.claimed(async () => {
    const { held, rebootTimeoutMs } = await run.step('Inspecting', 'Finding the Node').findNode();
    if (held) await verifyHeld(run, rebootTimeoutMs);
    else await run.step('Uncordoning', 'Lifting the cordon').liftCordon();
    return run.result('uncordoned', `${run.name} takes pods again`);
  });
}

async function verifyHeld(run: HostRun, rebootTimeoutMs: number): Promise<void> {
  const boot = await run.yielding(() => watchBoot(run, undefined, 0, rebootTimeoutMs));
  const { target, timeouts } = await stageAsItIs(run);
  await CancellationScope.nonCancellable(async () => {
    const daemonSets = await run.step('Verifying', 'Ending the hold').endHold();
    await settle(run, boot, { permit: 'down', daemonSets, target, timeouts });
    await run.step('Uncordoning', 'Returning the node to service').returnToService();
  });
}
