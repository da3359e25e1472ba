import assert from 'node:assert/strict';
import { PADDING, POOL } from '../../support/workflow-answers.js';
import { cancelThen, inOrder, runWorkflow, signalThen, type Tests } from '../../support/workflow-runs.js';

const request = (host: string, runId = host) => ({ kind: 'host', host, action: 'reboot', runId });
const [A, B, C] = [request('a'), request('b'), request('c')];

export const tests: Tests = {
  async 'queues requests in order of arrival, and drops those that are finished'() {
    const pool = { kind: 'pool', ...POOL, action: 'scale', runId: 'pool' };
    const grantSlots = inOrder(
      signalThen('requestSlot', [], pool),
      signalThen('requestSlot', ['a'], C),
      cancelThen([]),
    );
    const run = await runWorkflow('clusterMutex', { grantSlots }, { queue: [A, B] });
    assert.deepEqual(run.args('grantSlots', 0), [
      [A, B],
      [A, B, pool],
      [B, pool, C],
    ]);
  },

  async 'keeps the place of a host that asks again, even if its earlier request finishes at that moment'() {
    const again = { ...A, stateHash: 'newer' };
    const grantSlots = inOrder(signalThen('requestSlot', ['a'], again), cancelThen([]));
    const run = await runWorkflow('clusterMutex', { grantSlots }, { queue: [A, B] });
    assert.deepEqual(run.args('grantSlots', 0), [
      [A, B],
      [again, B],
    ]);
  },

  async 'continues as new with its queue when its history is full'() {
    const grantSlots = inOrder(signalThen('wake', ['a']), cancelThen([]));
    const run = await runWorkflow('clusterMutex', { grantSlots }, { queue: [{ ...A, stateHash: PADDING }, B, C] });
    assert.deepEqual(run.args('grantSlots', 0).at(-1), [B, C]);
    assert.ok(await run.hasContinuedAsNew());
  },
};
