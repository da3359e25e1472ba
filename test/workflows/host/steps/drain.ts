import assert from 'node:assert/strict';
import { BLOCKED, DRAINED } from '../../../support/workflow-answers.js';
import { fails, inOrder, runWorkflow, signalThen, type Tests } from '../../../support/workflow-runs.js';

export const tests: Tests = {
  async "hands each eviction's progress to the next, and applies settings meanwhile"() {
    const run = await runWorkflow('drainNode', {
      evictPods: inOrder({ ...BLOCKED, uids: ['a'], settingsDue: true }, DRAINED),
    });
    run.assert('drained', '... cordonNode evictPods applySettings evictPods leaveCordoned endRun');
    assert.deepEqual(run.args('evictPods', 1, 'uids'), [undefined, ['a']]);
    assert.deepEqual(run.args('evictPods', 0, 'reason'), ['Draining', 'DrainBlocked']);
  },

  async "gives up at the drain's timeout"() {
    const run = await runWorkflow('drainNode', { evictPods: { ...BLOCKED, overdue: true } });
    run.assert('DrainBlocked', '... cordonNode evictPods endRun');
  },

  async 'does not yield while pods shut down, but does once the drain is blocked'() {
    const run = await runWorkflow('drainNode', {
      evictPods: inOrder(signalThen('yield', { state: 'draining', message: 'One pod left' }), BLOCKED),
    });
    run.assert('yielded', '... cordonNode evictPods evictPods endRun');
  },

  async 'gives up when pods keep landing on the drained node'() {
    const run = await runWorkflow('replaceMachine', {
      confirmReplacement: 'deleting',
      deleteMachine: fails('NotDrained'),
    });
    run.assert(
      'DrainBlocked',
      `... confirmReplacement ${'deleteMachine cordonNode evictPods '.repeat(5)} deleteMachine endRun`,
    );
  },
};
