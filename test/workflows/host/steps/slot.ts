import assert from 'node:assert/strict';
import { GRANTED, INSPECTION, PADDING, UNDRAINABLE, WAITING } from '../../../support/workflow-answers.js';
import { cancelThen, fails, inOrder, runWorkflow, signalThen, type Tests } from '../../../support/workflow-runs.js';

const DRAIN = 'cordonNode evictPods leaveCordoned endRun';

export const tests: Tests = {
  async 'asks again at either signal, and shows its status only when that changes'() {
    const run = await runWorkflow('drainNode', {
      requestSlot: inOrder(signalThen('wake', WAITING), signalThen('next', WAITING), GRANTED),
    });
    run.assert('drained', `... requestSlot showStatus requestSlot requestSlot ${DRAIN}`);
  },

  async 'releases a slot that the node may not use now, and applies due settings, before it asks again'() {
    const run = await runWorkflow('drainNode', {
      requestSlot: inOrder({ state: 'releaseDue' }, { state: 'settingsDue' }, GRANTED),
    });
    run.assert('drained', `... requestSlot returnToService requestSlot applySettings requestSlot ${DRAIN}`);
  },

  async 'audits the host while it waits, and can be cancelled'() {
    const run = await runWorkflow('drainNode', {
      requestSlot: { ...WAITING, auditEveryMs: 0 },
      auditWaitingHost: cancelThen(),
    });
    run.assert('Cancelled', '... requestSlot showStatus auditWaitingHost endRun');
  },

  async 'yields while it waits'() {
    const run = await runWorkflow('drainNode', { requestSlot: WAITING, showStatus: signalThen('yield') });
    run.assert('yielded', '... requestSlot showStatus endRun');
  },

  async 'ends instead of auditing when its history is full'() {
    const run = await runWorkflow('drainNode', {
      requestSlot: { ...WAITING, auditEveryMs: 0, PADDING },
      showStatus: PADDING,
    });
    run.assert('yielded', '... requestSlot showStatus endRun');
  },

  async 'inspects the host again if the node goes down during the wait'() {
    const run = await runWorkflow('upgradeNode', {
      inspectHost: inOrder(INSPECTION, fails('HostUnreachable')),
      requestSlot: inOrder(signalThen('wake', WAITING), { ...WAITING, isDown: true }),
    });
    run.assert('HostUnreachable', '... requestSlot showStatus requestSlot inspectHost endRun');
  },

  async 'gives up on a node that cannot be drained, names the pod and the way out, and cordons nothing'() {
    const run = await runWorkflow('drainNode', { requestSlot: UNDRAINABLE });
    run.assert('DrainBlocked', '... requestSlot endRun');
    assert.match(String(run.result.message), /win-1.*1ms.*Cannot evict shop\/cart.*--ignore-budgets/);
    assert.deepEqual([run.args('showStatus', 0, 'phase'), run.args('cordonNode', 0)], [['Blocked'], []]);
  },
};
