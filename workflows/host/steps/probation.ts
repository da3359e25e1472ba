import { sliceMs } from '../../../model/contract/pacing.js';
import type { HostRun } from '../host-run.js';
import { applySettings } from './live-changes.js';

/** Short, since each watch also looks whether the fleet has named the way back. */
const LONGEST_WATCH_MS = 60_000;

/** Watches a changed node until it has passed, has failed and is marked to go back, or is asked back by the fleet. */
export async function watchProbation(run: HostRun): Promise<'passed' | 'ended'> {
  const started = Date.now();
  for (let message = 'On probation'; ;) {
    const forMs = Math.min(sliceMs(Date.now() - started), LONGEST_WATCH_MS);
    const report = await run.yielding(() => run.step('OnProbation', message, 'main').watchProbation(forMs));
    if (report.state === 'superseded') return 'ended';
    if (report.state === 'settingsDue') await applySettings(run);
    else if (report.state === 'watching') message = report.message;
    else {
      const pass = () => run.step('OnProbation', 'Ending the probation with a probe pod', 'main').passProbation();
      const cause = report.state === 'failed' ? report.cause : await pass();
      if (!cause) return 'passed';
      await run.step('Halting', `Halting the rollout, since ${cause}`, 'main').failProbation(cause);
      return 'ended';
    }
  }
}
