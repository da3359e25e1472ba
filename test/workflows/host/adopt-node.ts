import assert from 'node:assert/strict';
import { cancelThen, fails, runWorkflow, untilCancelled, type Tests } from '../../support/workflow-runs.js';

const ALL = 'beginRun lockHost pauseRollout takeOverHost claimNode endRun';

export const tests: Tests = {
  async 'pauses the rollout, takes the host over, and reports it by its node name'() {
    const run = await runWorkflow('adoptNode');
    run.assert('adopted', ALL);
    assert.equal(run.result.host, 'adopted-1');
  },

  async 'does not claim the Node of a host that it could not take over'() {
    const run = await runWorkflow('adoptNode', { takeOverHost: fails('HostUnreachable') });
    run.assert('HostUnreachable', '... takeOverHost endRun');
  },

  async 'stops when it is cancelled before the takeover'() {
    const run = await runWorkflow('adoptNode', { pauseRollout: cancelThen(untilCancelled) });
    run.assert('Cancelled', '... pauseRollout endRun');
  },

  async 'takes nothing over when it is cancelled during a last step that still succeeds'() {
    const run = await runWorkflow('adoptNode', { pauseRollout: cancelThen() });
    run.assert('Cancelled', '... pauseRollout endRun');
  },

  async 'finishes when it is cancelled during the takeover'() {
    const run = await runWorkflow('adoptNode', { takeOverHost: cancelThen('adopted-1') });
    run.assert('adopted', ALL);
  },
};
