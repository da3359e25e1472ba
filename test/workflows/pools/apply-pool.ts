import assert from 'node:assert/strict';
import { cancelThen, fails, runWorkflow, type Tests } from '../../support/workflow-runs.js';

export const tests: Tests = {
  async 'discards the file once, as soon as the objects are written'() {
    const run = await runWorkflow('applyPool');
    run.assert('done', 'findPool checkPoolChange lockPool beginPoolChange discardPoolFile awaitPoolMove endPoolRun');
  },

  async 'returns the plan of a dry run without a lock, and discards the file'() {
    const run = await runWorkflow('applyPool', {
      checkPoolChange: { plan: ['Add one'], warnings: ['No spare'], dryRun: true },
    });
    run.assert('planned', 'findPool checkPoolChange discardPoolFile');
    assert.deepEqual([run.result.plan, run.result.warnings], [['Add one'], ['No spare']]);
  },

  async 'reports the failed check, even if the file cannot be discarded'() {
    const run = await runWorkflow('applyPool', {
      checkPoolChange: fails('Usage'),
      discardPoolFile: fails('KubernetesApiError'),
    });
    run.assert('Usage', 'findPool checkPoolChange discardPoolFile');
  },

  async 'discards the file when it is cancelled'() {
    const run = await runWorkflow('applyPool', { lockPool: cancelThen() });
    run.assert('Cancelled', '... lockPool endPoolRun discardPoolFile');
  },
};
