import assert from 'node:assert/strict';
import { boot, EMPTY_PLAN, INSPECTION, NEW, OLD, TIMEOUTS, UP_TO_DATE } from '../../support/workflow-answers.js';
import {
  cancelThen,
  fails,
  inOrder,
  runWorkflow,
  signalThen,
  type Answers,
  type Tests,
} from '../../support/workflow-runs.js';

const NEW_HOST = { ...INSPECTION, decision: { purpose: 'join', target: 'new' }, hasNode: false, committed: undefined };
const JOIN = 'bootstrapNode admitAndCheckNode probeNode commitHost returnToService endRun';

const provision = (answers: Answers = {}) => runWorkflow('provisionNode', { inspectHost: NEW_HOST, ...answers });

export const tests: Tests = {
  async 'joins a new host without a slot, and uploads on a task queue of its own'() {
    const run = await provision();
    run.assert('joined', `beginRun lockHost inspectHost prepareHost ${JOIN}`);
    assert.equal(run.calls.find(({ name }) => name === 'prepareHost')?.taskQueue, 'uploads');
  },

  async 'waits for the restart that a feature needs, and starts the overlay before the probe'() {
    const run = await provision({ prepareHost: { target: { ...NEW, hasOverlay: true }, restartingFrom: boot(1) } });
    run.assert(
      'joined',
      '... prepareHost watchBoot bootstrapNode admitAndCheckNode startOverlay admitAndCheckNode probeNode commitHost returnToService endRun',
    );
  },

  async 'ends at once for a known machine at a new address'() {
    const run = await provision({ inspectHost: { movedTo: 'win-2' } });
    run.assert('moved', '... inspectHost endRun');
  },

  async 'inspects again after it deletes a former Node, and when the wanted revision changes'() {
    const run = await provision({
      inspectHost: inOrder({ formerNode: 'win-0' }, NEW_HOST),
      prepareHost: inOrder(undefined, { target: NEW }),
    });
    run.assert('joined', `... inspectHost deleteFormerNode inspectHost prepareHost inspectHost prepareHost ${JOIN}`);
  },

  async 'waits for a host that goes down while it is prepared, but only once'() {
    const run = await provision({ prepareHost: fails('HostUnreachable') });
    run.assert('HostUnreachable', '... prepareHost watchBoot prepareHost endRun');
  },

  async 'does not wait after any other failure to prepare'() {
    const run = await provision({ prepareHost: fails('HostCommandFailed') });
    run.assert('HostCommandFailed', '... inspectHost prepareHost endRun');
  },

  async 'sends a damaged file again'() {
    const run = await provision({ bootstrapNode: inOrder(fails('NotStaged'), {}) });
    run.assert('joined', `... bootstrapNode stageFiles ${JOIN}`);
  },

  async 'drains a former node that still has its Node'() {
    const run = await provision({ inspectHost: { ...NEW_HOST, hasNode: true } });
    run.assert('joined', `... inspectHost stageFiles requestSlot cordonNode evictPods ${JOIN}`);
  },

  async 'takes no slot for a former node without a Node, and does not send verified files again'() {
    const run = await provision({ inspectHost: { ...NEW_HOST, committed: OLD }, bootstrapNode: fails('NotStaged') });
    run.assert('NotStaged', '... inspectHost stageFiles bootstrapNode discardToken endRun');
  },

  async 'withdraws the token if the node is not ready in time, and reports that even if the withdrawal fails'() {
    const run = await provision({
      inspectHost: { ...NEW_HOST, timeouts: { ...TIMEOUTS, readyMs: 1 } },
      admitAndCheckNode: { reason: 'WaitingForKubelet', message: 'No Node yet' },
      discardToken: fails('KubernetesApiError'),
    });
    run.assert('NodeNotReady', '... admitAndCheckNode explainTimeout discardToken endRun');
  },

  async 'withdraws the token when it is cancelled'() {
    const run = await provision({ bootstrapNode: cancelThen({}) });
    run.assert('Cancelled', '... bootstrapNode discardToken endRun');
  },

  async 'withdraws the token when it yields'() {
    const run = await provision({ bootstrapNode: signalThen('yield', {}) });
    run.assert('yielded', '... bootstrapNode discardToken endRun');
  },

  async 'only converges a host that is already a node'() {
    const run = await provision({ inspectHost: UP_TO_DATE, stageFiles: EMPTY_PLAN });
    run.assert('unchanged', '... inspectHost stageFiles commitHost endRun');
  },
};
