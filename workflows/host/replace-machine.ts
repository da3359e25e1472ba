import type { ActionInput } from '../../model/api/inputs.js';
import { sliceMs } from '../../model/contract/pacing.js';
import type { HostResult, ReasonAndMessage } from '../../model/contract/progress.js';
import { HostRun } from './host-run.js';
import { drain, whileDrained } from './steps/drain.js';
import { waitForPermit } from './steps/slot.js';

/**
 * Replaces an OpenShift Machine: waits for a slot, drains the node and deletes the Machine.
 * It keeps the slot until the MachineSet's new Machine serves.
 */
export async function replaceMachine(input: ActionInput<'replace'>): Promise<HostResult> {
  const run = await HostRun.begin('replace', input);
  return run.withLock(async () => {
    const machine = await run.step('Inspecting', 'Checking that the Machine must be replaced').confirmReplacement();
    if (machine === 'toDelete') {
      await waitForPermit(run, 'replace');
      const isDrainDue = await run.step('Inspecting', "Reading the Machine's drain rules").isDrainDue();
      if (isDrainDue) await drain(run, 'slot');
    }
    await whileDrained(run, 'slot', () => run.step('DeletingMachine', 'Deleting the Machine').deleteMachine());
    await waitForReplacement(run);
    await run.step('Replaced', 'Releasing the slot').finishReplacement();
    return run.result('replaced', `${run.name} has been replaced`);
  });
}

async function waitForReplacement(run: HostRun): Promise<void> {
  const started = Date.now();
  let awaited: ReasonAndMessage | undefined = {
    reason: 'WaitingForReplacement',
    message: 'Waiting for its replacement',
  };
  while (awaited) {
    awaited = await run.step(awaited.reason, awaited.message).checkReplacement(sliceMs(Date.now() - started));
  }
}
