import { isCancellation } from '@temporalio/workflow';
import type { Timeouts } from '../../../activities/host/identify.js';
import type { Plan } from '../../../activities/host/stage.js';
import { sliceMs } from '../../../model/contract/pacing.js';
import type { Permit } from '../../../model/contract/progress.js';
import type { Boot } from '../../../model/desired-state/boot.js';
import type { TargetSummary } from '../../../model/desired-state/resources.js';
import { failure, noticeOf } from '../../shared/activities.js';
import type { HostRun } from '../host-run.js';
import { whileDrained, type Outage } from './drain.js';
import { commit, waitUntilReady } from './verify.js';

/** A host that restarts more often than this is in a loop. */
const MOST_EXTRA_RESTARTS = 8;
/** Well within the time that one activity may take. */
const LONGEST_WATCH_MS = 3_600_000;

function notBack(run: HostRun) {
  const message = `${run.name} did not come back from its restart in time. Look at its console, or raise node.rebootTimeout.`;
  return failure({ reason: 'RebootTimedOut', message });
}

interface Restart {
  permit: Permit;
  /** The boot that is to end. */
  boot: Boot;
  timeoutMs: number;
  hasBegun?: boolean;
}

/** Restarts the host once, and gives its new boot. */
export async function reboot(run: HostRun, { permit, boot, timeoutMs, hasBegun }: Restart): Promise<Boot> {
  const request = () =>
    whileDrained(run, permit, () => run.step('Rebooting', 'Restarting Windows').requestReboot(permit, boot));
  // A further drain does not count against the time that Windows has.
  if (!hasBegun) await request();
  const started = Date.now();
  for (let seen: Boot | undefined; Date.now() - started < timeoutMs;) {
    // Asking again is harmless: the request names the boot that it is to end.
    if (seen) await request();
    const forMs = Math.min(sliceMs(Date.now() - started), timeoutMs);
    seen = await run.step('Rebooting', 'Waiting for a new boot time').watchBoot(boot, forMs);
    if (seen && seen.bootTime !== boot.bootTime) return seen;
  }
  throw notBack(run);
}

export async function enableFeatures(run: HostRun, permit: Permit, plan: Plan, rebootTimeoutMs: number): Promise<void> {
  if (plan.cost !== 'reboot') return;
  const costly = plan.changes.filter(({ cost }) => cost === 'reboot').map(({ summary }) => summary);
  const step = run.step('EnablingFeatures', `Before a restart: ${costly.join('; ')}`);
  const enabled = await step.enableFeatures(plan.target);
  if (enabled.restartNeeded) await reboot(run, { permit, boot: enabled.boot, timeoutMs: rebootTimeoutMs });
}

/** Watches for `forMs`, and for as much longer as the host is down. Gives the boot that it is then on. */
export async function watchBoot(
  run: HostRun,
  known: Boot | undefined,
  forMs: number,
  timeoutMs: number,
): Promise<Boot> {
  const started = Date.now();
  const watch = () =>
    run
      .step('Settling', 'Watching for a further restart')
      .watchBoot(known, Math.min(Math.max(0, started + forMs - Date.now()), LONGEST_WATCH_MS));
  let seen = await watch();
  while (seen && seen.bootTime === known?.bootTime && Date.now() - started < forMs) seen = await watch();
  const downSince = Date.now();
  while (!seen && Date.now() - downSince < timeoutMs) {
    const waitMs = Math.min(sliceMs(Date.now() - downSince), timeoutMs);
    seen = await run.step('Settling', 'Waiting for the host to answer').watchBoot(known, waitMs);
  }
  if (!seen) throw notBack(run);
  return seen;
}

interface Settling extends Outage {
  target: TargetSummary;
  timeouts: Timeouts;
}

/** Verifies a host that has restarted. Windows Update may restart it again at any point, and then this starts over. */
export async function settle(run: HostRun, firstBoot: Boot, { permit, target, timeouts, ...outage }: Settling) {
  for (let boot = firstBoot, restarts = 0; restarts <= MOST_EXTRA_RESTARTS; restarts++) {
    const { bootTime } = boot;
    let fault: { error: unknown } | undefined;
    try {
      const restart = await whileDrained(run, permit, () =>
        run.step('Verifying', 'Making sure that the services run').switchHost(permit, target),
      );
      const expected = { kubernetesVersion: target.kubernetesVersion, ...outage, bootTime, ...restart };
      await waitUntilReady(run, expected, timeouts.readyMs);
    } catch (error) {
      if (isCancellation(error) || noticeOf(error).reason === 'DrainBlocked') throw error;
      fault = { error };
    }
    boot = await watchBoot(run, boot, fault ? sliceMs(0) : timeouts.settleMs, timeouts.rebootMs);
    if (boot.bootTime !== bootTime) continue;
    if (fault) throw fault.error;
    return commit(run, target);
  }
  throw failure({ reason: 'RestartLoop', message: `${run.name} keeps restarting by itself. Look at its console.` });
}
