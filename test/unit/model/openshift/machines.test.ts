import assert from 'node:assert/strict';
import { isMachineGone, mayDrainFirst, replacementWaitReason } from '../../../../model/openshift/machines.js';
import { nextStep } from '../../../../model/reconcile/next-step.js';
import { keysToKeep } from '../../../../model/reconcile/ssh-keys.js';
import { wantedRecords } from '../../../../model/reconcile/records.js';
import { slotEligibility } from '../../../../model/rollout/slot-eligibility.js';
import { joinedHost, listing, nodeFor, buildSnapshot, startedOn } from '../../../support/fixtures.js';

const DAY_MS = 24 * 3600_000;

function machine(number: number, { metadata = {}, status = {} } = {}) {
  const ownerReferences = [{ kind: 'MachineSet', name: 'set' }];
  return {
    metadata: {
      name: `m-${number}`,
      uid: `uid-${number}`,
      creationTimestamp: new Date(DAY_MS).toISOString(),
      ownerReferences,
      ...metadata,
    },
    spec: { providerID: `id-${number}` },
    status: { phase: 'Running', addresses: [{ type: 'InternalIP', address: `127.0.0.${number}` }], ...status },
  };
}

const hostOf = (number: number, status = {}) =>
  joinedHost(number, { spec: { source: 'machine', machine: { name: `m-${number}`, uid: `uid-${number}` } }, status });
const fleetWith = (hosts, machines, more = {}) => buildSnapshot(hosts, { machines, instances: listing(), ...more });

describe('Machines', () => {
  it('get a record once they are provisioned with an IPv4 address', () => {
    const ipv6 = [{ type: 'InternalIP', address: 'fd00::1' }];
    const machines = [
      machine(1),
      machine(2, { status: { phase: 'Provisioning' } }),
      machine(3, { status: { addresses: ipv6 } }),
    ];
    assert.deepEqual(
      wantedRecords(fleetWith([], machines)).map(({ name, spec }) => [name, spec.address]),
      [['m-1', '127.0.0.1']],
    );
  });

  it('are left alone while they are deleted, with or without an address, and are then forgotten', () => {
    const host = hostOf(1, { target: 'outdated' });
    const deleting = fleetWith(
      [host],
      [machine(1, { metadata: { deletionTimestamp: 'now' }, status: { addresses: [] } })],
    );
    const step = nextStep(host, deleting);
    assert.deepEqual(
      [step.do, step.status?.reason, isMachineGone(host, deleting)],
      ['wait', 'MachineLeftAlone', false],
    );
    assert.ok(isMachineGone(host, fleetWith([host], [])));
  });

  it('are not forgotten when they cannot be read, and are not brought back by their Node', () => {
    assert.ok(!isMachineGone(hostOf(1), fleetWith([hostOf(1)], undefined)));
    assert.deepEqual(wantedRecords(fleetWith([], [], { nodes: [nodeFor(hostOf(1))] })), []);
  });

  it('join again when their Node is deleted', () => {
    assert.equal(startedOn(hostOf(1), fleetWith([hostOf(1)], [machine(1)], { nodes: [] })), 'provision');
  });

  it('are not drained before their deletion if they have a preDrain hook, or are excluded from draining', () => {
    const linked = machine(1, { status: { nodeRef: { name: 'node' } } });
    const hooks = (stage: string) => ({ spec: { lifecycleHooks: { [stage]: [{ name: 'backup', owner: 'them' }] } } });
    const excluded = machine(1, { metadata: { annotations: { 'machine.openshift.io/exclude-node-draining': '' } } });
    assert.deepEqual([{ ...linked, ...hooks('preDrain') }, excluded].map(mayDrainFirst), [false, false]);
    const unlinked = { ...machine(1), ...hooks('preDrain') };
    assert.deepEqual([linked, { ...linked, ...hooks('preTerminate') }, unlinked].map(mayDrainFirst), [
      true,
      true,
      true,
    ]);
  });

  describe('that refuse every key', () => {
    const refused = (count, more = {}) =>
      hostOf(1, {
        lastFailure: { action: 'upgrade', reason: 'KeyRefused', count, retryAt: '2030-01-01T00:00:00Z' },
        ...more,
      });
    const replaces = (host, its = machine(1), more = {}) =>
      startedOn(host, fleetWith([host], [its], more)) === 'replace';

    it('are replaced after a second run, if they once had a key that worked or predate the present one', () => {
      assert.deepEqual([replaces(refused(1, { key: 'old' })), replaces(refused(2, { key: 'old' }))], [false, true]);
      assert.ok(replaces(refused(2), machine(1), { keyChangedAt: 2 * DAY_MS }));
    });

    it('stay if they were made for the present key, as their replacement would be, or have no MachineSet', () => {
      assert.ok(!replaces(refused(9), machine(1), { keyChangedAt: DAY_MS / 2 }));
      assert.ok(!replaces(refused(9, { key: 'old' }), machine(1, { metadata: { ownerReferences: [] } })));
    });

    it('stay if the key has not changed since they last accepted it', () => {
      assert.ok(
        !replaces(refused(9, { key: 'present' }), machine(1), { keyFingerprint: 'present', keyChangedAt: 2 * DAY_MS }),
      );
    });

    it('need a slot even when their Node is down', () => {
      const [host, request] = [hostOf(1), { action: 'replace', purpose: 'replace', byHand: false, options: {} }];
      assert.equal(
        slotEligibility(request, host, fleetWith([host], [machine(1)], { nodes: [nodeFor(host, { ready: 'False' })] }))
          .isDown,
        false,
      );
    });

    it('keep it until a new Machine serves, whatever the older ones do', () => {
      const host = hostOf(1, { operation: { type: 'Replacing', machineSet: 'set', others: ['uid-1', 'uid-2'] } });
      const awaited = (hosts, machines) => replacementWaitReason(host, fleetWith(hosts, machines), 2)?.message;
      assert.match(awaited([], [machine(1), machine(2)]), /Machine to be deleted/);
      assert.match(awaited([], [machine(2)]), /to make another/);
      assert.match(awaited([], [machine(2), machine(3)]), /m-3 \(Running\) to serve/);
      assert.equal(awaited([hostOf(3)], [machine(2), machine(3)]), undefined);
    });
  });
});

describe('an earlier SSH key', () => {
  const [old, present] = [
    { fingerprint: 'old', text: '' },
    { fingerprint: 'new', text: '' },
  ];
  const isKept = (hosts, machines = []) =>
    keysToKeep([old], present, fleetWith(hosts, machines, { now: 2 * DAY_MS })).length === 2;

  it('is kept for a host that has not moved on, or has never been reached', () => {
    assert.deepEqual(
      ['old', undefined, 'new'].map((key) => isKept([joinedHost(1, { status: { key } })])),
      [true, true, false],
    );
  });

  it('is kept for as long as a Machine lives whose user data may put it back', () => {
    const later = machine(1, { metadata: { creationTimestamp: new Date(3 * DAY_MS).toISOString() } });
    assert.deepEqual(
      [machine(1), later].map((one) => isKept([hostOf(1, { key: 'new' })], [one])),
      [true, false],
    );
  });
});
