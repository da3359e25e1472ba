import assert from 'node:assert/strict';
import { FINISH } from '../../support/workflow-answers.js';
import { inOrder, runWorkflow, type Tests } from '../../support/workflow-runs.js';

export const tests: Tests = {
  async 'shows what the pool waits for, and whether that has a deadline'() {
    const wait = { do: 'wait', reason: 'WaitingForReplacement', message: 'Booting', noDeadline: true };
    const run = await runWorkflow('tendPool', { awaitPoolMove: inOrder(wait, FINISH) });
    run.assert('done', 'findPool lockPool awaitPoolMove awaitPoolMove endPoolRun');
    assert.deepEqual(run.args('awaitPoolMove', 0, 'reason'), ['Inspecting', 'WaitingForReplacement']);
    assert.deepEqual(run.args('awaitPoolMove', 2), [false, true]);
  },

  async 'fails with the reason of a halt'() {
    const run = await runWorkflow('tendPool', {
      awaitPoolMove: { do: 'halt', reason: 'NodeNotReady', message: 'Down.' },
    });
    run.assert('NodeNotReady', '... awaitPoolMove endPoolRun');
  },
};
