import assert from 'node:assert/strict';
import { BLOCKED, INSPECTION } from '../../support/workflow-answers.js';
import { cancelThen, runWorkflow, signalThen, untilCancelled, type Tests } from '../../support/workflow-runs.js';

const SWITCH = 'switchHost admitAndCheckNode probeNode commitHost returnToService endRun';
const DRAIN = 'requestSlot cordonNode evictPods';

export const tests: Tests = {
  async 'stages, drains, switches, verifies and uncordons, on the main task queue once it has the slot'() {
    const run = await runWorkflow('upgradeNode');
    run.assert('upgraded', `beginRun isConverged lockHost findNode inspectHost stageFiles ${DRAIN} ${SWITCH}`);
    assert.deepEqual(run.args('admitAndCheckNode', 1, 'daemonSets'), [['kube-system/cni']]);
    assert.deepEqual([run.args('stageFiles', 0, 'grant'), run.args('switchHost', 0, 'grant')], [['down'], ['slot']]);
    const taskQueues = run.calls.filter(({ name }) => ['inspectHost', 'switchHost'].includes(name));
    assert.deepEqual(
      taskQueues.map(({ taskQueue }) => taskQueue),
      ['hosts', 'main'],
    );
  },

  async 'takes no lock if nothing differs'() {
    const run = await runWorkflow('upgradeNode', { isConverged: true });
    run.assert('unchanged', 'beginRun isConverged');
  },

  async 'refuses a host that has not joined'() {
    const run = await runWorkflow('upgradeNode', { inspectHost: { ...INSPECTION, decision: { purpose: 'join' } } });
    run.assert('NotJoined', '... inspectHost endRun');
  },

  async 'yields during an upload'() {
    const run = await runWorkflow('upgradeNode', {
      inspectHost: { ...INSPECTION, mayYield: true },
      stageFiles: signalThen('yield', untilCancelled),
    });
    run.assert('yielded', '... stageFiles endRun');
  },

  async 'stops when it is cancelled before the switch'() {
    const run = await runWorkflow('upgradeNode', { evictPods: cancelThen(BLOCKED) });
    run.assert('Cancelled', `... ${DRAIN} endRun`);
  },

  async 'finishes when it is cancelled and asked to yield during the switch'() {
    const run = await runWorkflow('upgradeNode', { switchHost: cancelThen(signalThen('yield', {})) });
    run.assert('upgraded', `... ${SWITCH}`);
  },
};
