import assert from 'node:assert/strict';
import { slotLimit } from '../../../../model/api/fleet.js';
import type { HostRecord } from '../../../../model/api/host.js';
import { parseInstances } from '../../../../model/api/instances.js';
import { targetOfFleet } from '../../../../model/desired-state/desired.js';
import { inputsOf } from '../../../../model/reconcile/fleet-config.js';
import { decide, failedStatus } from '../../../../model/reconcile/next-step.js';
import { goal, joinedHost, listing, nodeFor, snapshot } from '../../../support/fixtures.js';

const NEW: HostRecord = {
  name: 'new',
  spec: { address: 'new', source: 'byoh', username: 'admin', port: 22 },
  status: {},
};
const HOST = joinedHost(1);
const NEXT = { kubelet: 'd' };
const started = (host, changes = {}, others: HostRecord[] = []) =>
  decide(host, snapshot([host, ...others], changes)).start;

function failed(host, action, changes = {}, reason = 'HostUnreachable') {
  const inputs = inputsOf(host, snapshot([host], changes));
  return {
    ...host,
    status: { ...host.status, ...failedStatus(host, action, { reason, message: '' }, { inputs, now: 0 }) },
  };
}

describe('the reconciler', () => {
  it('starts what is missing, and nothing else', () => {
    assert.equal(started(HOST), undefined);
    assert.equal(started(NEW), 'provision');
    assert.equal(started(HOST, { nodes: [] }), 'provision');
    assert.equal(started(HOST, { goal: goal(NEXT) }), 'upgrade');
    assert.equal(started(HOST, { slotHolders: [HOST.name] }), 'upgrade');
    assert.equal(started(HOST, { goal: goal(NEXT), busy: [HOST.name] }), undefined);
    assert.equal(started(HOST, { instances: listing(), busy: [HOST.name] }), 'deconfigure');
  });

  it('removes nothing at once for a missing ConfigMap, and nothing for a malformed entry, a frozen fleet or a manual host', () => {
    assert.equal(started(HOST, { instances: undefined }), undefined);
    assert.equal(started(HOST, { instances: parseInstances({ data: { [HOST.name]: 'username' } }) }), undefined);
    assert.equal(started(HOST, { instances: listing(), goal: undefined }), undefined);
    assert.equal(started(joinedHost(1, { spec: { source: 'manual' } }), { instances: listing() }), undefined);
  });

  it('backs off further each time, up to a bound, and tries a correction at once', () => {
    const retries: (number | undefined)[] = [];
    for (let host = failed(NEW, 'provision'); retries.length < 8; host = failed(host, 'provision')) {
      retries.push(decide(host, snapshot([host])).retryAt);
    }
    assert.deepEqual(
      retries,
      [30, 60, 120, 240, 480, 960, 1800, 1800].map((seconds) => seconds * 1000),
    );
    const host = failed(NEW, 'provision');
    assert.equal(started(host, { now: 30_000 }), 'provision');
    assert.equal(started(host, { keyFingerprint: 'new' }), 'provision');
    assert.equal(started({ ...host, spec: { ...host.spec, username: 'other' } }), 'provision');
  });

  it('leaves a cancelled host to its operator, unless it is unlisted', () => {
    const host = failed(HOST, 'upgrade', {}, 'Cancelled');
    assert.equal(started(host, { goal: goal(NEXT), now: 1e12 }), undefined);
    assert.equal(started(host, { instances: listing() }), 'deconfigure');
    assert.equal(started(failed(HOST, 'deconfigure', {}, 'Cancelled'), { instances: listing() }), undefined);
  });

  it('moves no serving node to a halted target, and forgets the halt with the target', () => {
    const status = { halt: { target: targetOfFleet(goal(NEXT)), host: 'win-2', message: 'It failed.' } };
    assert.equal(started(HOST, { goal: goal(NEXT, status) }), undefined);
    assert.equal(
      started(joinedHost(1, { status: { operation: { type: 'Verifying' } } }), { goal: goal(NEXT, status) }),
      'upgrade',
    );
    assert.deepEqual(snapshot([HOST], { goal: goal(NEXT, status) }).fleet?.status.halt, status.halt);
    assert.deepEqual(snapshot([HOST], { goal: goal({}, status) }).fleet?.status.halt, undefined);
  });

  it('restarts a node on request, repairs nothing on a held one, and bootstraps one that a restart did not bring back', () => {
    const asking = nodeFor(HOST);
    Object.assign(asking.metadata.annotations ?? {}, { 'windowsmachineconfig.openshift.io/reboot-required': '' });
    assert.equal(started(HOST, { nodes: [asking] }), 'reboot');
    const queued = joinedHost(1, { status: { workflow: { type: 'upgradeNode' } } });
    assert.equal(started(queued, { nodes: [asking], busy: [HOST.name] }), 'reboot');
    assert.equal(started(joinedHost(1, { spec: { held: true } }), { goal: goal(NEXT), nodes: [asking] }), undefined);
    const down = { nodes: [nodeFor(HOST, { ready: 'Unknown' })], now: 1e6 };
    assert.equal(started(failed(HOST, 'upgrade', {}, 'WaitingForKubelet'), down), 'provision');
    assert.equal(started(failed(HOST, 'upgrade'), down), 'upgrade');
  });

  describe('when hosts are unlisted', () => {
    const FLEET = [1, 2, 3, 4].map((number) => joinedHost(number));
    const MINUTES_10 = 600_000;
    /** The hosts that go after each edit in turn, `wait` after the last. */
    function removed(edits, wait = 0) {
      let status = {};
      for (const instances of edits)
        status = snapshot(FLEET, { instances, goal: goal({}, status) }).fleet?.status ?? {};
      const later = snapshot(FLEET, { instances: edits.at(-1), goal: goal({}, status), now: wait });
      return FLEET.filter((host) => decide(host, later).start === 'deconfigure').length;
    }
    const keeping = (count, more = {}) =>
      parseInstances({
        data: { ...Object.fromEntries(FLEET.slice(0, count).map(({ name }) => [name, 'username=a'])), ...more },
      });

    it('removes up to half at once, and more only after the grace period', () => {
      assert.deepEqual([removed([keeping(2)]), removed([keeping(2), keeping(1)])], [2, 3]);
      for (const edit of [keeping(1), undefined]) {
        assert.deepEqual([removed([edit], MINUTES_10 - 1), removed([edit], MINUTES_10)], [0, edit ? 3 : 4]);
      }
      assert.equal(removed([undefined, keeping(4)], MINUTES_10), 0);
    });

    it('holds a removal until a malformed entry is corrected', () => {
      const typo = { '127.0.0.04': 'username=a' };
      assert.equal(removed([keeping(3, typo)], 1e12), 0);
      assert.equal(removed([keeping(3, typo), keeping(3)]), 1);
    });
  });

  it('rounds a percentage down, to no less than one', () => {
    const limit = (maxUnavailable, nodes) => slotLimit(goal({}, {}, { rollout: { maxUnavailable } }).fleet.spec, nodes);
    assert.deepEqual([limit(2, 10), limit('25%', 10), limit('10%', 3)], [2, 2, 1]);
  });
});
