import type { InputOf } from '../model/inputs.js';
import type { HostResult } from '../model/progress.js';
import { HostRun } from './steps/host-run.js';

/** Returns a drained node to service, whoever cordoned it. */
export async function uncordonNode(input: InputOf<'uncordon'>): Promise<HostResult> {
  const run = await HostRun.begin('uncordon', input);
  return run.claimed(async () => {
    await run.step('Inspecting', 'Finding the Node').assertNodeExists();
    await run.step('Uncordoning', 'Lifting the cordon').liftCordon();
    return run.result('uncordoned', `${run.name} takes pods again`);
  });
}
