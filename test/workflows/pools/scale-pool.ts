import assert from 'node:assert/strict';
import { FINISH, REPLACE } from '../../support/workflow-answers.js';
import { fails, inOrder, runWorkflow, type Tests } from '../../support/workflow-runs.js';

export const tests: Tests = {
  async 'resizes the pool, and takes a slot for each machine that it removes'() {
    const awaitPoolMove = inOrder({ do: 'resize', message: 'Resizing' }, { ...REPLACE, do: 'remove' }, FINISH);
    const run = await runWorkflow('scalePool', { awaitPoolMove });
    run.assert(
      'done',
      `findPool checkPoolChange lockPool beginPoolChange awaitPoolMove changeDeployment
      awaitPoolMove awaitPoolSlot choosePoolMachine drainPoolMachine deletePoolMachine awaitPoolMove endPoolRun`,
    );
    assert.deepEqual(run.args('beginPoolChange', 1), ['scale']);
  },

  async 'reports an empty plan as unchanged'() {
    const run = await runWorkflow('scalePool', { checkPoolChange: { plan: [], warnings: [] } });
    run.assert('unchanged', '... awaitPoolMove endPoolRun');
  },

  async 'writes nothing if the lock is refused'() {
    const run = await runWorkflow('scalePool', { lockPool: fails('PoolBusy') });
    run.assert('PoolBusy', '... lockPool endPoolRun');
  },
};
