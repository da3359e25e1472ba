import assert from 'node:assert/strict';
import { runWorkflow, type Tests } from '../../support/workflow-runs.js';

export const tests: Tests = {
  async 'only drops the unfinished change if the check says so'() {
    const run = await runWorkflow('rollbackPool', {
      checkPoolChange: { plan: ['Drop it'], warnings: [], onlyDrops: true },
    });
    run.assert('done', 'findPool checkPoolChange lockPool beginPoolChange awaitPoolMove endPoolRun');
    assert.deepEqual(run.args('beginPoolChange', 1), ['rollback']);
    assert.deepEqual(run.args('beginPoolChange', 3), [true]);
  },
};
