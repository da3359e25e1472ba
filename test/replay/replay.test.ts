import assert from 'node:assert/strict';
import proto from '@temporalio/proto';
import { Worker } from '@temporalio/worker';
import * as workflows from '../../workflows/index.js';
import { captureSdkLog, workflowBundle } from '../support/sdk.js';
import { machineTraces, mapTexts, savedHistories } from './histories.js';

const replay = (history: object, workflowId?: string) =>
  Worker.runReplayHistory({ workflowBundle }, proto.temporal.api.history.v1.History.fromObject(history), workflowId);

describe('the saved histories', function () {
  this.timeout(60_000);
  const saved = savedHistories();
  before(captureSdkLog);

  it('cover every workflow', () => {
    assert.deepEqual([...new Set(saved.map(({ type }) => type))].sort(), Object.keys(workflows).sort());
  });

  for (const { name, workflowId, history } of saved) {
    it(`replay on this build: ${name}`, () => replay(history, workflowId));
  }

  it('would not replay if a workflow took another step', async () => {
    const reboot = saved.find(({ type }) => type === 'rebootNode');
    const other = mapTexts(reboot?.history, (text) => (text === 'cordonNode' ? 'evictPods' : text));
    await assert.rejects(replay(other), { name: 'DeterminismViolationError' });
  });

  it('tell nothing of the machine that recorded them', () => {
    assert.deepEqual(
      saved.flatMap(({ history }) => machineTraces(history)),
      [],
    );
  });
});
