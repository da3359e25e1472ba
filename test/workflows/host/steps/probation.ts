import assert from 'node:assert/strict';
import { EMPTY_PLAN, INSPECTION, UP_TO_DATE } from '../../../support/workflow-answers.js';
import {
  inOrder,
  runWorkflow,
  signalThen,
  untilCancelled,
  type Answers,
  type Tests,
} from '../../../support/workflow-runs.js';

const ON_PROBATION = { isOnProbation: true };
const ROLLING_BACK = { ...INSPECTION, decision: { purpose: 'rollback', target: 'old' } };

/** Upgrades a node without a drain, which puts it on probation. A second inspection finds it marked for a rollback. */
const upgrade = (answers: Answers) =>
  runWorkflow('upgradeNode', {
    inspectHost: inOrder(INSPECTION, ROLLING_BACK),
    stageFiles: EMPTY_PLAN,
    commitHost: inOrder(true, false),
    ...answers,
  });

export const tests: Tests = {
  async 'applies settings and releases the slot while it watches, and passes with a probe'() {
    const states = ['watching', 'settingsDue', 'releaseDue', 'passed'];
    const run = await upgrade({ watchProbation: inOrder(...states.map((state) => ({ state, message: state }))) });
    run.assert(
      'upgraded',
      `... commitHost watchProbation watchProbation applySettings watchProbation returnToService
      watchProbation passProbation endRun`,
    );
  },

  async 'rolls back a node that fails its probation'() {
    const run = await upgrade({ watchProbation: { state: 'failed', cause: 'pods crash' } });
    run.assert('RolledBack', '... watchProbation failProbation inspectHost stageFiles commitHost endRun');
    assert.deepEqual(run.args('failProbation', 1), ['pods crash']);
  },

  async 'rolls back a node that fails the last probe'() {
    const run = await upgrade({ passProbation: 'the probe failed' });
    run.assert('RolledBack', '... passProbation failProbation inspectHost stageFiles commitHost endRun');
  },

  async 'inspects again, and halts nothing, when the fleet asks for the previous revision'() {
    const run = await upgrade({ inspectHost: INSPECTION, watchProbation: { state: 'superseded' } });
    run.assert('upgraded', '... watchProbation inspectHost stageFiles commitHost endRun');
  },

  async "goes on with an earlier run's probation before it needs SSH, and yields during it"() {
    const run = await upgrade({ findNode: ON_PROBATION, watchProbation: signalThen('yield', untilCancelled) });
    run.assert('yielded', '... findNode watchProbation endRun');
  },

  async 'ends a probation that the inspection finds before it stages anything'() {
    const run = await upgrade({
      inspectHost: inOrder({ ...UP_TO_DATE, ...ON_PROBATION }, UP_TO_DATE),
      commitHost: false,
    });
    run.assert('unchanged', '... inspectHost watchProbation passProbation inspectHost stageFiles commitHost endRun');
  },
};
