import assert from 'node:assert/strict';
import { FINISH, PADDING } from '../../support/workflow-answers.js';
import { inOrder, runWorkflow, type Tests } from '../../support/workflow-runs.js';

const moves = (...names: string[]) => inOrder(...names.map((name) => ({ do: name, message: name })), FINISH);

export const tests: Tests = {
  async 'makes each move of a rollout with its own activity, and waits for a window before a surge'() {
    const run = await runWorkflow('upgradePool', {
      awaitPoolMove: moves('repoint', 'surge', 'drain', 'endDisruption', 'unhook', 'restore'),
    });
    run.assert(
      'done',
      `findPool checkPoolChange lockPool beginPoolChange
      awaitPoolMove changeDeployment
      awaitPoolMove awaitPoolSlot changeDeployment
      awaitPoolMove drainPoolMachine deletePoolMachine
      awaitPoolMove endPoolDisruption
      awaitPoolMove unhookPoolMachines
      awaitPoolMove changeDeployment
      awaitPoolMove endPoolRun`,
    );
    assert.deepEqual(run.args('beginPoolChange', 1), ['upgrade']);
    assert.deepEqual(run.args('changeDeployment', 1), ['repoint', 'surge', 'restore']);
    assert.deepEqual(run.args('awaitPoolSlot', 1), [false]);
  },

  async 'continues as tendPool when its history is full, without releasing the lock'() {
    const wait = { do: 'wait', reason: 'WaitingForReplacement', message: 'Booting', PADDING };
    const run = await runWorkflow('upgradePool', { awaitPoolMove: inOrder(wait, wait, FINISH) });
    run.assert('done', '... beginPoolChange awaitPoolMove awaitPoolMove findPool lockPool awaitPoolMove endPoolRun');
    assert.deepEqual(run.args('lockPool', 1), ['upgrade', 'tend']);
  },
};
