import assert from 'node:assert/strict';
import { DRAINED } from '../../support/workflow-answers.js';
import { cancelThen, fails, inOrder, runWorkflow, type Tests } from '../../support/workflow-runs.js';

const DELETE = 'deleteMachine checkReplacement finishReplacement endRun';

export const tests: Tests = {
  async 'drains the node, deletes the Machine, and keeps the slot until the replacement serves'() {
    const checkReplacement = inOrder({ reason: 'WaitingForReplacement', message: 'Booting' }, undefined);
    const run = await runWorkflow('replaceMachine', { checkReplacement });
    run.assert(
      'replaced',
      `beginRun lockHost confirmReplacement requestSlot isDrainDue cordonNode evictPods
      deleteMachine checkReplacement checkReplacement finishReplacement endRun`,
    );
  },

  async "takes a slot but does not drain if the Machine's rules say so"() {
    const run = await runWorkflow('replaceMachine', { isDrainDue: false });
    run.assert('replaced', `... requestSlot isDrainDue ${DELETE}`);
  },

  async 'asks for no slot for a Machine that is already being deleted'() {
    const run = await runWorkflow('replaceMachine', { confirmReplacement: 'deleting' });
    run.assert('replaced', `... confirmReplacement ${DELETE}`);
    assert.deepEqual(run.args('deleteMachine', 0, 'grant'), ['slot']);
  },

  async 'drains again if a pod lands before the deletion'() {
    const run = await runWorkflow('replaceMachine', { deleteMachine: inOrder(fails('NotDrained'), undefined) });
    run.assert('replaced', `... deleteMachine cordonNode evictPods ${DELETE}`);
  },

  async 'keeps the Machine when it is cancelled during the drain'() {
    const run = await runWorkflow('replaceMachine', { evictPods: cancelThen(DRAINED) });
    run.assert('Cancelled', '... evictPods endRun');
  },
};
