import type { InputOf } from '../../model/api/inputs.js';
import type { HostResult } from '../../model/contract/progress.js';
import { HostRun } from './host-run.js';
import { vacate } from './steps/drain.js';

/** Empties a node under a slot, and leaves it cordoned as its operator's own. It needs no SSH. */
export async function drainNode(input: InputOf<'drain'>): Promise<HostResult> {
  const run = await HostRun.begin('drain', input);
  return run.claimed(async () => {
    await run.step('Inspecting', 'Finding the Node').findNode();
    const refusal = await run.step('Inspecting', 'Looking for data that would be lost').findEmptyDirs();
    if (refusal) {
      run.refuse({ reason: 'DrainNeedsConsent', message: `${run.name} was not drained. ${refusal}.` });
      return run.result('unchanged', `${run.name} was not drained`);
    }
    const { permit } = await vacate(run, 'vacate');
    await run.step('Draining', 'Leaving the cordon to the operator').leaveCordoned();
    const unheld = run.run.options.hold && (await run.step('Draining', 'Keeping the config daemon back').holdDaemon());
    const stays = run.run.options.hold && permit === 'slot' ? 'keeps its slot' : 'stays cordoned';
    const caveat = unheld ? `. Its config daemon still repairs services, since it could not be told: ${unheld}` : '';
    return run.result('drained', `${run.name} is drained, and ${stays} until it is uncordoned${caveat}`);
  });
}
