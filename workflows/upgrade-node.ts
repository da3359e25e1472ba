import type { InputOf } from '../model/inputs.js';
import type { HostResult } from '../model/progress.js';
import { activities, failure } from './steps/activities.js';
import { converge } from './steps/converge.js';
import { HostRun } from './steps/host-run.js';

/** Brings a node to its desired state, whatever differs. */
export async function upgradeNode(input: InputOf<'upgrade'>): Promise<HostResult> {
  const run = await HostRun.begin('upgrade', input);
  if (await activities('Look for anything that differs').isConverged(run.run)) {
    return run.result('unchanged', `${run.name} is up to date`);
  }
  return run.claimed(async () => {
    await run.step('Inspecting', 'Finding the Node').assertNodeExists();
    const inspection = await run.step('Inspecting', 'Connecting, and inspecting the host').inspectHost();
    if ('joined' in inspection && inspection.joined) return converge(run, inspection);
    throw failure({
      reason: 'NotJoined',
      message: `${run.name} has not finished joining. "casement provision" does that.`,
    });
  });
}
