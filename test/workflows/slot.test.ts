import assert from 'node:assert/strict';
import { CLUSTER } from '../../lab/names.js';
import { clusterTaskQueue } from '../../model/contract/names.js';
import { useMockedActivities } from '../support/mocked-activities.js';
import { endOf } from '../support/pool-runs.js';

const BLOCKED = {
  state: 'waiting',
  notice: { reason: 'DrainBlocked', message: 'Cannot evict shop/cart' },
  drainTimeout: { text: '1ms', ms: 1 },
};

describe('the wait for a slot', function () {
  this.timeout(120_000);
  /** The answers to the requests for a slot, in order. The last one repeats. */
  let answers: object[];
  let calls: string[];
  const nextAnswer = () => (answers.length > 1 ? answers.shift() : answers[0]);
  const results: Record<string, () => unknown> = {
    beginRun: () => ({ run: { host: 'win-1', action: 'drain', byHand: true, options: {} }, name: 'win-1' }),
    lockHost: () => ({ inputs: 'inputs' }),
    requestSlot: nextAnswer,
    evictPods: () => ({ state: 'drained' }),
    findPool: () => ({ ref: { pool: 'workers', namespace: 'pools' } }),
    awaitPoolMove: () => ({ do: 'replace', machine: 'workers-a', uid: 'a', hasNode: true }),
    awaitPoolSlot: nextAnswer,
  };
  const withoutResult = [
    ...['findNode', 'findEmptyDirs', 'showStatus', 'returnToService', 'cordonNode', 'leaveCordoned', 'endRun'],
    ...['lockPool', 'endPoolRun'],
  ];
  const mock = (name: string) => () => {
    calls.push(name);
    return Promise.resolve(results[name]?.());
  };
  const temporal = useMockedActivities(() =>
    Object.fromEntries([...Object.keys(results), ...withoutResult].map((name) => [name, mock(name)])),
  );

  async function run(type: string, ...given: object[]) {
    [answers, calls] = [given, []];
    return endOf(
      await temporal.client.workflow.start(type, { workflowId: type, taskQueue: clusterTaskQueue(CLUSTER) }),
    );
  }

  it('releases a slot that the node may not use now, and then asks again', async () => {
    assert.equal(await run('drainNode', { state: 'releaseDue' }, { state: 'granted', permit: 'slot' }), 'drained');
    const fromFirstRequest = calls.slice(calls.indexOf('requestSlot'));
    assert.deepEqual(fromFirstRequest.slice(0, 4), ['requestSlot', 'returnToService', 'requestSlot', 'cordonNode']);
  });

  it("gives up on a host that cannot be drained at the drain's timeout, and releases its lock", async () => {
    const expected = /^DrainBlocked: Draining win-1 gave up after 1ms\. Cannot evict shop\/cart\. .*--ignore-budgets/;
    assert.match(await run('drainNode', BLOCKED), expected);
    assert.deepEqual([calls.includes('cordonNode'), calls.at(-1)], [false, 'endRun']);
  });

  it("gives up on a pool's machine in the same way", async () => {
    const expected = /^DrainBlocked: Draining workers-a gave up after 1ms\. Cannot evict shop\/cart\. .*pool resume/;
    assert.match(await run('tendPool', BLOCKED), expected);
    assert.equal(calls.at(-1), 'endPoolRun');
  });
});
