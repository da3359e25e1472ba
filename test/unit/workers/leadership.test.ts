import assert from 'node:assert/strict';
import { mock } from 'node:test';
import { formatIdentity } from '../../../model/workers/worker-id.js';
import { Leadership } from '../../../workers/leadership.js';
import { RunTakeover } from '../../../workers/takeover.js';

describe('a worker that stops while Temporal still lists one of another build', () => {
  afterEach(() => {
    mock.restoreAll();
  });

  async function handsOver(holderIdentity: string): Promise<boolean> {
    const handOver = mock.method(RunTakeover.prototype, 'handOver', () => Promise.resolve());
    const identity = formatIdentity('1@pod', { cluster: 'c', build: 'other' });
    const pollers = [{ identity, lastAccessTime: { seconds: Date.now() / 1000 } }];
    const client = {
      options: {},
      workflowService: { describeTaskQueue: () => Promise.resolve({ pollers }) },
      withDeadline: (_: number, call: () => unknown) => call(),
    };
    const kube = { of: () => ({ get: () => Promise.resolve({ metadata: {}, spec: { holderIdentity } }) }) };
    const setup = { cluster: { kube, name: 'prod' }, name: { client }, self: { cluster: 'c', build: 'own' } };
    await new Leadership(setup as unknown as ConstructorParameters<typeof Leadership>[0]).end();
    return handOver.mock.callCount() > 0;
  }

  it('leaves a reconciler that any version can begin, since that one may have gone', async () => {
    assert.equal(await handsOver('own'), true);
  });

  it('leaves the runs alone if that one has taken over', async () => {
    assert.equal(await handsOver('other'), false);
  });
});
