import assert from 'node:assert/strict';
import { BLOCKED, DRAINED, FINISH, GRANTED, REPLACE, UNDRAINABLE, WAITING } from '../../../support/workflow-answers.js';
import { cancelThen, inOrder, runWorkflow, type Answers, type Tests } from '../../../support/workflow-runs.js';

const END = 'awaitPoolMove endPoolRun';

const replaceOne = (answers: Answers) =>
  runWorkflow('tendPool', { awaitPoolMove: inOrder(REPLACE, FINISH), ...answers });

export const tests: Tests = {
  async 'waits for the slot and for the drain before it deletes the machine'() {
    const run = await replaceOne({
      awaitPoolSlot: inOrder(WAITING, GRANTED),
      drainPoolMachine: inOrder(BLOCKED, DRAINED),
    });
    run.assert(
      'done',
      `... awaitPoolSlot awaitPoolSlot choosePoolMachine drainPoolMachine drainPoolMachine deletePoolMachine ${END}`,
    );
  },

  async 'deletes nothing if no machine has to go after all'() {
    const run = await replaceOne({ choosePoolMachine: undefined });
    run.assert('done', `... choosePoolMachine ${END}`);
  },

  async 'does not drain a machine that has no Node'() {
    const run = await replaceOne({ choosePoolMachine: { name: 'workers-a' } });
    run.assert('done', `... choosePoolMachine deletePoolMachine ${END}`);
  },

  async 'keeps the machine if the slot is lost during the drain'() {
    const run = await replaceOne({ drainPoolMachine: { state: 'slotLost' } });
    run.assert('done', `... drainPoolMachine ${END}`);
  },

  async 'keeps the machine when it is cancelled during the drain'() {
    const run = await replaceOne({ drainPoolMachine: cancelThen(DRAINED) });
    run.assert('Cancelled', '... drainPoolMachine endPoolRun');
  },

  async "keeps the machine at the drain's timeout"() {
    const run = await replaceOne({ drainPoolMachine: { ...BLOCKED, overdue: true } });
    run.assert('DrainBlocked', '... drainPoolMachine endPoolRun');
  },

  async 'gives up when pods keep landing on the node'() {
    const run = await replaceOne({ deletePoolMachine: 'drainAgain' });
    run.assert('DrainBlocked', `... choosePoolMachine ${'drainPoolMachine deletePoolMachine '.repeat(5)} endPoolRun`);
  },

  async 'gives up on a machine that cannot be drained, and names the pod and the way out'() {
    const run = await replaceOne({ awaitPoolSlot: UNDRAINABLE });
    run.assert('DrainBlocked', '... awaitPoolSlot endPoolRun');
    assert.match(String(run.result.message), /workers-a.*1ms.*Cannot evict shop\/cart.*pool resume/);
  },
};
