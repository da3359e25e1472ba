import assert from 'node:assert/strict';
import { runWorkflow, type Tests } from '../../support/workflow-runs.js';

export const tests: Tests = {
  async 'records the pause without a lock'() {
    const run = await runWorkflow('pausePool');
    run.assert('paused', 'findPool setPoolPaused');
    assert.deepEqual(run.args('setPoolPaused', 1), [true]);
  },
};
