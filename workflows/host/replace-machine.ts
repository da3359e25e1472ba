import type { InputOf } from '../../model/api/inputs.js';
import { sliceMs } from '../../model/contract/pacing.js';
import type { HostResult, Notice } from '../../model/contract/progress.js';
import { HostRun } from './host-run.js';
import { drain, waitForSlot, whileDrained } from './steps/drain.js';

/** Drains a Machine's node under a slot, deletes the Machine, and keeps the slot until its MachineSet has made up for it. */
export async function replaceMachine(input: InputOf<'replace'>): Promise<HostResult> {
  const run = await HostRun.begin('replace', input);
  return run.claimed(async () => {
    if (await run.step('Inspecting', 'Checking that the Machine must go').confirmReplacement()) {
      while (!(await waitForSlot(run, { purpose: 'replace' })));
      if (await run.step('Inspecting', "Reading the Machine's drain rules").isDrainDue()) await drain(run, 'slot');
    }
    await whileDrained(run, 'slot', () => run.step('DeletingMachine', 'Deleting the Machine').deleteMachine());

    const started = Date.now();
    let awaited: Notice | undefined = { reason: 'WaitingForReplacement', message: 'Waiting for its replacement' };
    while (awaited)
      awaited = await run.step(awaited.reason, awaited.message).checkReplacement(sliceMs(Date.now() - started));
    await run.step('Replaced', 'Giving the slot back').finishReplacement();
    return run.result('replaced', `${run.name} has been replaced`);
  });
}
