import assert from 'node:assert/strict';
import { boot, INSPECTION, TIMEOUTS } from '../../support/workflow-answers.js';
import { cancelThen, fails, inOrder, runWorkflow, untilCancelled, type Tests } from '../../support/workflow-runs.js';

const VERIFY = 'switchHost admitAndCheckNode probeNode watchBoot';
const END = 'commitHost returnToService endRun';
const RESTART = `noteBoot requestReboot watchBoot clearRebootRequest ${VERIFY} ${END}`;

export const tests: Tests = {
  async 'drains the node, restarts it once, and verifies it on its new boot'() {
    const run = await runWorkflow('rebootNode');
    run.assert(
      'rebooted',
      `beginRun lockHost findNode inspectHost stageFiles requestSlot cordonNode evictPods ${RESTART}`,
    );
    assert.deepEqual(run.args('admitAndCheckNode', 1, 'bootTime'), [boot(2).bootTime]);
  },

  async 'stops when it is cancelled before the restart is requested'() {
    const run = await runWorkflow('rebootNode', { noteBoot: cancelThen(untilCancelled) });
    run.assert('Cancelled', '... noteBoot endRun');
  },

  async 'does not restart when it is cancelled during a last step that still succeeds'() {
    const run = await runWorkflow('rebootNode', { noteBoot: cancelThen(boot(1)) });
    run.assert('Cancelled', '... noteBoot endRun');
  },

  async 'finishes when it is cancelled once the restart is requested'() {
    const run = await runWorkflow('rebootNode', { requestReboot: cancelThen() });
    run.assert('rebooted', `... ${RESTART}`);
  },

  async 'asks again while the host is on its old boot, but not while it is down'() {
    const run = await runWorkflow('rebootNode', { watchBoot: inOrder(boot(1), undefined, boot(2)) });
    run.assert(
      'rebooted',
      `... requestReboot watchBoot requestReboot watchBoot watchBoot clearRebootRequest ${VERIFY} ${END}`,
    );
  },

  async 'leaves the node cordoned if the host does not come back in time'() {
    const run = await runWorkflow('rebootNode', {
      inspectHost: { ...INSPECTION, timeouts: { ...TIMEOUTS, rebootMs: 0 } },
    });
    run.assert('RebootTimedOut', '... requestReboot endRun');
  },

  async 'stages again if the wanted revision changes meanwhile, and takes no slot if that fails'() {
    const run = await runWorkflow('rebootNode', { stageFiles: inOrder(undefined, fails('HostUnreachable')) });
    run.assert('HostUnreachable', '... inspectHost stageFiles inspectHost stageFiles endRun');
  },

  async 'says that a held node is still held'() {
    const run = await runWorkflow('rebootNode', { findNode: { held: true } });
    assert.match(String(run.result.message), /has restarted, and is held until it is uncordoned/);
  },
};
