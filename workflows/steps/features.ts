import type { Plan } from '../../activities/change-host.js';
import type { Permit } from '../../model/progress.js';
import { failure } from './activities.js';
import type { HostRun } from './host-run.js';

async function reboot(run: HostRun, permit: Permit, bootTime: string, timeoutMs: number): Promise<void> {
  const deadline = Date.now() + timeoutMs;
  for (let state = 'up'; state !== 'restarted';) {
    if (Date.now() >= deadline) {
      const message = `${run.name} did not come back from its restart in time. Look at its console, or raise node.rebootTimeout.`;
      throw failure({ reason: 'RebootTimedOut', message });
    }
    // Asking again is harmless: the request names the boot that it is to end.
    if (state === 'up') await run.step('Rebooting', 'Restarting Windows').requestReboot(permit, bootTime);
    state = await run.step('Rebooting', 'Waiting for a new boot time').awaitReboot(bootTime);
  }
}

export async function enableFeatures(run: HostRun, permit: Permit, plan: Plan, rebootTimeoutMs: number): Promise<void> {
  if (plan.cost !== 'reboot') return;
  const features = plan.target.resources.filter(({ kind }) => kind === 'feature').map(({ name }) => name);
  const enabled = await run.step('EnablingFeatures', `Enabling ${features.join(', ')}`).enableFeatures(features);
  if (enabled.restartNeeded) await reboot(run, permit, enabled.bootTime, rebootTimeoutMs);
}
