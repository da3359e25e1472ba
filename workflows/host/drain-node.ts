import type { ActionInput } from '../../model/api/inputs.js';
import type { HostResult } from '../../model/contract/progress.js';
import { failure } from '../common/failures.js';
import { HostRun } from './host-run.js';
import { takeOutOfService } from './steps/drain.js';

/**
 * Waits for a slot, drains a node, and leaves it cordoned until an operator uncordons it. The host may be down.
 * With `hold`, the node also keeps its slot, and its config daemon stops repairing services.
 */
export async function drainNode(input: ActionInput<'drain'>): Promise<HostResult> {
  const run = await HostRun.begin('drain', input);
  return run.withLock(async () => {
    const { held } = await run.step('Inspecting', 'Finding the Node').findNode();
    const dataAtRisk = await run.step('Inspecting', 'Checking for data that would be lost').findEmptyDirs();
    if (dataAtRisk) {
      run.failAtEnd(failure({ reason: 'DrainNeedsConsent', message: `${run.name} was not drained. ${dataAtRisk}.` }));
      return run.result('unchanged', `${run.name} was not drained`);
    }

    await takeOutOfService(run, 'vacate');
    await run.step('Draining', 'Leaving the cordon to the operator').leaveCordoned();
    const { hold } = run.options;
    const daemonError = hold && (await run.step('Draining', 'Pausing the config daemon').holdDaemon());

    const stays = (held || hold) && run.grant === 'slot' ? 'keeps its slot' : 'stays cordoned';
    const caveat = daemonError
      ? `. Its config daemon could not be paused, and still repairs services: ${daemonError}`
      : '';
    return run.result('drained', `${run.name} is drained, and ${stays} until it is uncordoned${caveat}`);
  });
}
