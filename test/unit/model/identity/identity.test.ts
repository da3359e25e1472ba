import assert from 'node:assert/strict';
import type { HostRecord } from '../../../../model/api/host.js';
import { parseInstances } from '../../../../model/api/instances.js';
import type { Observation } from '../../../../model/desired-state/observation.js';
import { assertSameMachine } from '../../../../model/identity/same-machine.js';
import { belongsTo, labelsAndTaintsPatch } from '../../../../model/kubernetes/node.js';
import type { Node } from '../../../../model/kubernetes/objects.js';
import { isWmcoNode } from '../../../../model/openshift/wmco.js';
import { failedStatus } from '../../../../model/reconcile/failures.js';
import { hashRunInputs } from '../../../../model/reconcile/host-state.js';
import { nextStep } from '../../../../model/reconcile/next-step.js';
import { keysToKeep } from '../../../../model/reconcile/ssh-keys.js';
import { wantedRecords } from '../../../../model/reconcile/records.js';
import { desiredConfig, joinedHost, listing, nodeFor, buildSnapshot, startedOn } from '../../../support/fixtures.js';

const HOST = joinedHost(1);
const SETTINGS = desiredConfig().fleet.spec;

function nodeWith(annotations: Record<string, string>, address = HOST.spec.address): Node {
  const { status } = nodeFor(HOST);
  return {
    metadata: { name: 'win-1', annotations },
    status: { ...status, addresses: [{ type: 'InternalIP', address }] },
  };
}

describe("a host's Node", () => {
  const othersMark = nodeFor(joinedHost(2)).metadata.annotations ?? {};

  it("is known by its name and address when its mark is missing, garbled or another's", () => {
    for (const marks of [{}, { 'casement.dev/host': '{' }, othersMark] as Record<string, string>[])
      assert.ok(belongsTo(nodeWith(marks), HOST), JSON.stringify(marks));
  });

  it('is known by its other mark when it has lost its address too', () => {
    assert.ok(belongsTo(nodeWith({ 'casement.dev/applied': '' }, '127.0.0.9'), HOST));
  });

  it("is not another machine's of the same name, nor that of a Machine's replacement at the same address", () => {
    const replaced = joinedHost(1, { status: { operation: { type: 'Replacing', machineSet: 'set', others: [] } } });
    assert.deepEqual(
      [belongsTo(nodeWith({}, '127.0.0.9'), HOST), belongsTo(nodeWith(othersMark), replaced)],
      [false, false],
    );
  });

  it('gets back the label by which it is listed', () => {
    assert.equal(
      labelsAndTaintsPatch(nodeFor(HOST), HOST, SETTINGS)?.metadata?.labels?.['kubernetes.io/os'],
      'windows',
    );
  });

  it("loses the user's name that an earlier version put there", () => {
    const mark =
      labelsAndTaintsPatch(nodeFor(HOST), HOST, SETTINGS)?.metadata?.annotations?.['casement.dev/host'] ?? '';
    assert.deepEqual([mark.includes('id-1'), mark.includes('admin')], [true, false]);
  });

  it("is not WMCO's again for the loss of one mark", () => {
    assert.ok(!isWmcoNode(nodeWith({ 'windowsmachineconfig.openshift.io/version': '10', 'casement.dev/applied': '' })));
  });
});

describe('a WindowsHost', () => {
  const manual = joinedHost(1, { spec: { source: 'manual' } });
  const emptied = (node: Node) =>
    buildSnapshot([], { nodes: [node], desired: desiredConfig({}, {}, { allowManualHosts: true }) });

  it("is rebuilt from an earlier version's mark, which has the user's name", () => {
    assert.deepEqual(wantedRecords(emptied(nodeFor(manual)))[0]?.spec, manual.spec);
  });

  it('is rebuilt with the name that was kept for it', () => {
    const marks = labelsAndTaintsPatch(nodeWith({}), manual, SETTINGS)?.metadata?.annotations as Record<string, string>;
    const [rebuilt] = wantedRecords(emptied(nodeWith(marks)), new Map([[manual.name, 'kept']]));
    assert.deepEqual(rebuilt?.spec, { ...manual.spec, username: 'kept' });
  });

  it('is not rebuilt from a Node if it exists, or if manual hosts are not allowed', () => {
    assert.equal(wantedRecords(buildSnapshot([HOST], { nodes: [nodeFor({ ...HOST, name: 'forged' })] })).length, 1);
    assert.deepEqual(wantedRecords(buildSnapshot([], { nodes: [nodeFor(manual)] })), []);
  });

  it('finds its Node again when it has lost its status', () => {
    const snapshot = buildSnapshot([{ ...HOST, status: {} }], { nodes: [nodeFor(HOST)] });
    assert.equal(wantedRecords(snapshot)[0]?.status.nodeName, 'win-1');
  });

  it('drops the key that a mistyped port led to, but never the pin of a host that has joined', () => {
    const pinAfter = (spec) =>
      wantedRecords(buildSnapshot([joinedHost(1, { spec: { port: 2222, hostKey: 'pin', ...spec } })]))[0]?.spec.hostKey;
    assert.deepEqual([pinAfter({ id: undefined }), pinAfter({})], [undefined, 'pin']);
  });

  it("keeps its Machine's first SSH key while the Machines cannot be read", () => {
    const host = joinedHost(1, {
      spec: { source: 'machine', machine: { name: 'm', uid: 'm' } },
      status: { key: 'new' },
    });
    const kept = keysToKeep(
      [{ fingerprint: 'old', text: '' }],
      { fingerprint: 'new', text: '' },
      buildSnapshot([host]),
    );
    assert.equal(kept.length, 2);
  });
});

describe('an unlisted host', () => {
  const OTHER = joinedHost(2);
  const ENTRY: HostRecord = {
    name: '127.0.0.9',
    spec: { address: '127.0.0.9', source: 'byoh', username: 'admin', port: 22 },
    status: {},
  };

  /** What is decided for the host after each list of entries in turn. Each new entry has been tried, and has failed. */
  function after(edits: HostRecord[][], host = HOST) {
    let [status, decision] = [{}, nextStep(host, buildSnapshot([host]))];
    for (const entries of edits) {
      const instances = listing(...entries);
      const inputs = (entry) => hashRunInputs(entry, buildSnapshot([entry], { instances }));
      const tried = entries.map((entry) => {
        const failure = { reason: 'HostUnreachable', message: '' } as const;
        const failed = failedStatus(entry, 'provision', failure, { inputs: inputs(entry), now: 0 });
        return entry.spec.id ? entry : { ...entry, status: { ...failed, ...entry.status } };
      });
      const snapshot = buildSnapshot([host, ...tried.filter(({ name }) => name !== host.name)], {
        instances,
        desired: desiredConfig({}, status),
      });
      [status, decision] = [snapshot.fleet?.status ?? {}, nextStep(host, snapshot)];
    }
    return decision.do === 'start' ? { start: decision.action } : { status: decision.status };
  }

  it('stays for an entry that cannot be identified, whether that came earlier, with the edit or later', () => {
    for (const edits of [[[HOST, ENTRY], [ENTRY]], [[ENTRY]], [[], [ENTRY]]]) {
      const { start, status } = after(edits);
      assert.deepEqual([start, status?.reason], [undefined, 'RemovalPending']);
      assert.match(status?.message ?? '', /127\.0\.0\.9.*casement deconfigure/);
    }
  });

  it('stays for a malformed entry that came in an earlier edit', () => {
    const data = { '127.0.0.01': 'username=a' };
    const first = buildSnapshot([HOST], {
      instances: parseInstances({ data: { ...data, [HOST.name]: 'username=a' } }),
    });
    const second = buildSnapshot([HOST], {
      instances: parseInstances({ data }),
      desired: desiredConfig({}, first.fleet?.status),
    });
    assert.equal(startedOn(HOST, second), undefined);
  });

  it("stays for a clone of a host that is listed, and for an entry at a Machine's address", () => {
    assert.equal(after([[OTHER, { ...ENTRY, status: { conflictsWith: OTHER.name } }]]).start, undefined);
    assert.equal(
      after([[joinedHost(2, { spec: { source: 'machine', machine: { name: 'm', uid: 'm' } } })]]).start,
      undefined,
    );
  });

  it('goes once the entry is deleted, is another machine, or waits for its name', () => {
    const outcomes = [[], [joinedHost(9)], [{ ...ENTRY, status: { conflictsWith: HOST.name } }]];
    for (const entries of outcomes) assert.equal(after([[ENTRY], entries]).start, 'deconfigure');
  });

  it('goes when an operator has said so, or when its removal has begun', () => {
    for (const change of [{ spec: { retired: true } }, { status: { operation: { type: 'Removing' } } }])
      assert.equal(after([[ENTRY]], joinedHost(1, change)).start, 'deconfigure');
  });
});

describe("a machine with a host's manifest", () => {
  const [KEY, OTHER_KEY] = ['a', 'b'].map((letter) => `SHA256:${letter.repeat(43)}`);
  const ORIGINAL = joinedHost(1, { spec: { id: 'uuid/guid', hostKey: KEY } });
  const observe = (facts = {}) =>
    ({
      facts: { machineId: 'uuid/guid', hostname: 'WIN-1', ...facts },
      manifest: { hostId: 'uuid/guid', nodeName: 'win-1' },
    }) as Observation;
  const listedAnew = (hostKey = KEY) => joinedHost(9, { spec: { id: undefined, hostKey } });
  const CLONE = { reason: 'ClonedHost', message: /is a clone of win-1/ };

  it('is a clone if it differs in two ways, whichever key, name or GUID it shares', () => {
    const clones = [
      [{ machineId: 'own/own', hostname: 'own' }, OTHER_KEY],
      [{ machineId: 'own/own' }, KEY],
      [{ machineId: 'own/guid', hostname: 'own' }, KEY],
      [{ machineId: 'own/guid' }, OTHER_KEY],
      [{ hostname: 'own' }, OTHER_KEY],
    ] as const;
    for (const [facts, key] of clones)
      assert.throws(() => assertSameMachine(listedAnew(key), observe(facts), ORIGINAL), CLONE);
  });

  it("is a clone at the host's own address, after a repin, and when the original has no record", () => {
    const repinned = { ...ORIGINAL, spec: { ...ORIGINAL.spec, repinned: true } };
    for (const host of [ORIGINAL, repinned, listedAnew()])
      assert.throws(() => assertSameMachine(host, observe({ machineId: 'own/own' })), CLONE);
  });

  it('is the host itself at a new address, on other hardware or under a new name, one after the other', () => {
    for (const facts of [{}, { machineId: 'own/guid' }, { hostname: 'own' }])
      assert.doesNotThrow(() => assertSameMachine(listedAnew(), observe(facts), ORIGINAL));
    const moved = { ...ORIGINAL, status: { ...ORIGINAL.status, machineId: 'own/guid' } };
    assert.doesNotThrow(() => assertSameMachine(moved, observe({ machineId: 'own/guid', hostname: 'own' })));
  });
});
