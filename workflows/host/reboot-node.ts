import { CancellationScope } from '@temporalio/workflow';
import type { InputOf } from '../../model/api/inputs.js';
import type { HostResult } from '../../model/contract/progress.js';
import { HostRun } from './host-run.js';
import { vacate, whileDrained } from './steps/drain.js';
import { stageAsItIs } from './steps/inspect.js';
import { reboot, settle } from './steps/reboot.js';

/** Drains a node, restarts Windows once, and verifies the node before it serves again. */
export async function rebootNode(input: InputOf<'reboot'>): Promise<HostResult> {
  const run = await HostRun.begin('reboot', input);
  return run.claimed(async () => {
    await run.step('Inspecting', 'Finding the Node').findNode();
    const { target, timeouts } = await stageAsItIs(run);
    const outage = await vacate(run, 'reboot');
    const { permit } = outage;
    const oldBoot = await run.step('Rebooting', 'Noting the boot time').noteBoot(permit);
    // A restart cannot be called back, so a cancellation comes too late once it has been asked for.
    const request = () => run.step('Rebooting', 'Restarting Windows').requestReboot(permit, oldBoot);
    await whileDrained(run, permit, () => CancellationScope.nonCancellable(request));
    await CancellationScope.nonCancellable(async () => {
      const newBoot = await reboot(run, { permit, boot: oldBoot, timeoutMs: timeouts.rebootMs, hasBegun: true });
      await run.step('Rebooting', 'Clearing the request for a restart').clearRebootRequest();
      await settle(run, newBoot, { ...outage, target, timeouts });
      await run.step('Uncordoning', 'Returning the node to service').returnToService();
    });
    return run.result('rebooted', `${run.name} has restarted`);
  });
}
