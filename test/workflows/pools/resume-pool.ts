import assert from 'node:assert/strict';
import { runWorkflow, type Tests } from '../../support/workflow-runs.js';

export const tests: Tests = {
  async 'ends the pause before it takes the lock, and carries on'() {
    const run = await runWorkflow('resumePool');
    run.assert('done', 'findPool setPoolPaused lockPool resumePoolChange awaitPoolMove endPoolRun');
    assert.deepEqual(run.args('setPoolPaused', 1), [false]);
  },

  async 'makes no move if nothing is unfinished'() {
    const run = await runWorkflow('resumePool', { resumePoolChange: false });
    run.assert('resumed', '... resumePoolChange endPoolRun');
  },

  async 'leaves the pool to the run that holds its lock'() {
    const run = await runWorkflow('resumePool', { lockPool: 'another' });
    run.assert('resumed', '... lockPool endPoolRun');
    assert.equal(run.result.leftTo, 'another');
  },
};
