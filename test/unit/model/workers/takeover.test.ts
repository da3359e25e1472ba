import assert from 'node:assert/strict';
import { RECONCILER_MEMO } from '../../../../model/contract/names.js';
import { decideTakeover, isUnmarkedChild, type OpenRun, type Takeover } from '../../../../model/workers/takeover.js';
import { formatIdentity, parseIdentity } from '../../../../model/workers/worker-id.js';

const SELF = { cluster: 'ours', build: 'new' };
const EARLIER = { cluster: 'ours', build: 'old' };
const PLAIN: OpenRun = { kind: 'byHand', hasFormerName: false, isCancelled: false, hasHost: false, changesPool: false };

describe('a worker that finds an open run', () => {
  const cases: [string, Partial<OpenRun>, Takeover][] = [
    ['keeps one that no worker has begun', {}, 'keep'],
    ['keeps one of its own build', { begunBy: SELF }, 'keep'],
    ['lets its own run finish a cancellation', { begunBy: SELF, isCancelled: true, hasHost: true }, 'keep'],
    ["restarts another build's", { begunBy: EARLIER }, 'restart'],
    ['restarts one of Casement 0.1', { begunBy: '0.1' }, 'restart'],
    ['moves one that waits under a former name', { hasFormerName: true }, 'restart'],
    ["leaves it to the reconciler to restart the reconciler's", { begunBy: EARLIER, kind: 'child' }, 'terminate'],
    ['ends the mutex, which starts by itself', { begunBy: EARLIER, kind: 'mutex' }, 'terminate'],
    ['restarts a reconciler that names no cluster', { begunBy: SELF, kind: 'reconciler' }, 'restart'],
    ["ends a former name's reconciler", { kind: 'reconciler', startedFor: 'ours', hasFormerName: true }, 'terminate'],
    ["carries on a pool's change from its record", { begunBy: EARLIER, changesPool: true }, 'tendPool'],
    ['never restarts a cancelled one', { begunBy: EARLIER, isCancelled: true, changesPool: true }, 'terminate'],
    [
      'records a cancellation, so that the reconciler does not undo it',
      { begunBy: EARLIER, kind: 'child', isCancelled: true, hasHost: true },
      'endAsCancelled',
    ],
    ['ends one that was started for another cluster', { startedFor: 'theirs' }, 'terminate'],
    ["ends one that another cluster's worker began", { begunBy: { ...SELF, cluster: 'theirs' } }, 'terminate'],
  ];
  for (const [behaviour, run, takeover] of cases) {
    it(behaviour, () => assert.equal(decideTakeover({ ...PLAIN, ...run }, SELF), takeover));
  }

  it("knows a child of Casement 0.1's reconciler by its parent and its missing memo", () => {
    assert.equal(isUnmarkedChild('casement-lab', undefined, 'lab/reconcile'), true);
    assert.equal(isUnmarkedChild('casement-former-name', undefined, 'former-name/reconcile'), true);
    assert.equal(isUnmarkedChild('casement-lab', { [RECONCILER_MEMO]: true }, 'lab/reconcile'), false);
    assert.equal(isUnmarkedChild('casement-lab', { note: 'a' }, 'nightly-patching'), false);
    assert.equal(isUnmarkedChild('casement-lab', undefined, 'nightly/reconcile'), false);
    assert.equal(isUnmarkedChild('casement-lab'), false);
  });

  it("reads the cluster and the build from a worker's identity", () => {
    assert.deepEqual(parseIdentity(formatIdentity('7@pod.example', SELF)), SELF);
    assert.equal(parseIdentity('7@pod.example'), undefined);
  });
});
