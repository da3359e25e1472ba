import assert from 'node:assert/strict';
import { CANCELLED_MEMO, RECONCILER_MEMO } from '../../../model/contract/names.js';
import { cancelThen, fails, inOrder, runWorkflow, type Tests } from '../../support/workflow-runs.js';

export const tests: Tests = {
  async 'waits for a lock that another run holds, and ends with the inputs that it locked with'() {
    const run = await runWorkflow('uncordonNode', { lockHost: inOrder({ heldBy: 'another' }, { inputs: 'hash' }) });
    run.assert('uncordoned', 'beginRun lockHost lockHost findNode liftCordon endRun');
    assert.deepEqual(run.args('endRun', 2), ['hash']);
  },

  async 'can be cancelled while it waits for the lock'() {
    const run = await runWorkflow('uncordonNode', { lockHost: cancelThen({ heldBy: 'another' }) });
    run.assert('Cancelled', 'beginRun lockHost endRun');
  },

  async 'takes no lock when its argument is refused'() {
    const run = await runWorkflow('uncordonNode', { beginRun: fails('UnknownHost') });
    run.assert('UnknownHost', 'beginRun');
  },

  async "counts as started by hand if it has the reconciler's memo but no parent"() {
    const run = await runWorkflow('upgradeNode', { isConverged: true }, {}, { [RECONCILER_MEMO]: true });
    assert.deepEqual(run.args('beginRun', 2), [true]);
  },

  async 'only takes the lock and cleans up, if it was started to finish a cancellation'() {
    const lockHost = inOrder({ heldBy: 'another' }, { inputs: 'hash' });
    const run = await runWorkflow('drainNode', { lockHost }, {}, { [CANCELLED_MEMO]: true });
    run.assert('Cancelled', 'beginRun lockHost lockHost endRun');
  },
};
