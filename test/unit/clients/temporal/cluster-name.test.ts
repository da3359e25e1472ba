import assert from 'node:assert/strict';
import type { Client } from '@temporalio/client';
import type { Cluster } from '../../../../clients/cluster/cluster.js';
import { Registration } from '../../../../clients/cluster/registration.js';
import { ClusterName } from '../../../../clients/temporal/cluster-name.js';
import { buildClusterKey, formatIdentity } from '../../../../model/workers/worker-id.js';

const KEY = buildClusterKey('system-uid', 'casement');
const NOT_FOUND = Object.assign(new Error('not found'), { code: 5, details: 'not found', metadata: { get: () => [] } });
const holder = { build: 'b', temporal: 'theirs' };

/** The objects are by kind and name, as in `Lease/casement-slots`. */
function clusterWith(objects: Record<string, object> = {}, clusterId = () => Promise.resolve('system-uid')) {
  const of = ({ kind }: { kind: string }) => {
    const store = (object) =>
      Promise.resolve(
        (objects[`${kind}/${object.metadata.name}`] = { ...object, metadata: { ...object.metadata, uid: 'first' } }),
      );
    return { get: (name: string) => Promise.resolve(objects[`${kind}/${name}`]), create: store, replace: store };
  };
  return { kube: { of }, name: 'prod', namespace: 'casement', settings: { clusterId } } as unknown as Cluster;
}

function temporalWith(identities: string[], id = 'theirs') {
  const pollers = identities.map((identity) => ({ identity, lastAccessTime: { seconds: Date.now() / 1000 } }));
  const workflowService = {
    describeTaskQueue: () => Promise.resolve({ pollers }),
    describeNamespace: () => Promise.resolve({ namespaceInfo: { id } }),
    describeWorkflowExecution: () => Promise.reject(NOT_FOUND),
  };
  const withDeadline = (_: number, call: () => unknown) => call();
  const connection = { workflowService, withDeadline, plugins: [] };
  return { connection, workflowService, withDeadline, options: { namespace: 'default' } } as unknown as Client;
}

describe('a name under which a worker of Casement 0.1 polls', () => {
  const take = (objects: Record<string, object>) =>
    ClusterName.of(clusterWith(objects), temporalWith(['1@casement-5d8f-x2x7q']));

  for (const [what, status] of [
    ["only the CRD's default", { observedGeneration: -1 }],
    ['only what a command wrote', { observedGeneration: -1, paused: true }],
  ] as const) {
    it(`is refused to a cluster whose fleet's status has ${what}`, async () => {
      await assert.rejects(take({ 'WindowsFleet/default': { status } }), { reason: 'ClusterNameTaken' });
    });
  }

  for (const [name, object] of Object.entries({
    'WindowsFleet/default': { status: { observedGeneration: -1, hosts: 0 } },
    'ConfigMap/casement-pools': {},
    'Lease/casement-slots': {},
    'Pod/casement-5d8f-x2x7q': {},
  })) {
    it(`stays with a cluster in which ${name} shows a worker`, async () => {
      assert.equal((await take({ [name]: object })).key, KEY);
    });
  }
});

describe("a command's cluster", () => {
  const forbidden = () => Promise.reject(new Error('kube-system is forbidden'));
  async function registered() {
    const objects = {};
    await new Registration(clusterWith(objects).kube, 'casement').record({ name: 'prod', key: KEY }, holder, 'replace');
    return objects;
  }

  it('is known with no right outside the namespace', async () => {
    const name = await ClusterName.recorded(clusterWith(await registered(), forbidden), temporalWith([]));
    assert.equal(name.key, KEY);
  });

  it('is not taken from a Lease that was copied from another cluster', async () => {
    const objects = await registered();
    objects['Lease/casement-cluster'].metadata.uid = 'second';
    const restored = clusterWith(objects, () => Promise.resolve('other-uid'));
    const original = temporalWith([formatIdentity('1@pod', { cluster: KEY, build: 'b' })]);
    await assert.rejects(ClusterName.recorded(restored, original), { reason: 'ClusterNameTaken' });
  });

  it("gets no run in another Temporal than its workers', unless one polls there", async () => {
    const cluster = clusterWith(await registered());
    const check = async (client: Client) => (await ClusterName.recorded(cluster, client)).assertIsServed(cluster);
    await assert.rejects(check(temporalWith([], 'mine')), { reason: 'OtherTemporal', message: /TEMPORAL_NAMESPACE/ });
    await check(temporalWith([]));
    await check(temporalWith([formatIdentity('1@pod', { cluster: KEY, build: 'b' })], 'mine'));
  });
});
