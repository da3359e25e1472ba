import assert from 'node:assert/strict';
import { syncRecords } from '../../../../activities/fleet/records.js';
import { Cluster } from '../../../../clients/cluster/cluster.js';
import { Kube } from '../../../../clients/kube/client.js';
import { KubeError } from '../../../../clients/kube/errors.js';
import type { ApiRequest } from '../../../../clients/kube/transport.js';
import type { Node } from '../../../../model/kubernetes/objects.js';
import { joinedHost, listing, nodeFor, buildSnapshot } from '../../../support/fixtures.js';

const DISCOVERY = { resources: [{ name: 'infrastructures' }] };
const kubeList = (...items: object[]) => ({ items, metadata: {} });

/** An OpenShift whose API server answers 404 wherever `answer` gives nothing. */
function clusterThat(answer: (request: ApiRequest) => unknown) {
  const deleted: string[] = [];
  const json = (request: ApiRequest) => {
    if (request.method === 'DELETE') deleted.push(request.path);
    const reply = request.path === '/apis/config.openshift.io/v1' ? DISCOVERY : answer(request);
    return reply ? Promise.resolve(reply) : Promise.reject(new KubeError(404, {}, request.path));
  };
  const kube: Kube = Object.assign(Object.create(Kube.prototype), { transport: { json } });
  return { cluster: new Cluster(kube, 'test', 'casement'), deleted };
}

describe('a CRD that is being replaced', () => {
  const without = (plural: string) =>
    clusterThat(({ path }) => (path.endsWith(plural) ? undefined : kubeList())).cluster;

  it('does not mean that every Machine has gone', async () => {
    assert.equal(await without('/machines').settings.openShift.machines(), undefined);
  });

  it('does not mean that the cluster has no mirrors', async () => {
    await assert.rejects(without('/imagedigestmirrorsets').settings.openShift.objects(), {
      reason: 'ClusterFactsMissing',
      message: /does not serve imagedigestmirrorsets/,
    });
  });
});

describe('a Machine that is missing from the list of Windows Machines', () => {
  const host = joinedHost(1, { spec: { source: 'machine', machine: { name: 'm-1', uid: 'first' } } });

  async function deletionsWhen(...machines: object[]) {
    const { cluster, deleted } = clusterThat(({ path }) => {
      if (path.endsWith('/machines')) return kubeList(...machines);
      return /\/(nodes|windowshosts)$/.test(path) ? kubeList() : undefined;
    });
    await syncRecords(cluster, buildSnapshot([host], { machines: [], instances: listing() }));
    return deleted.length;
  }

  it('keeps its record if it has only lost its label', async () => {
    assert.equal(await deletionsWhen({ metadata: { name: 'm-1', uid: 'first' } }), 0);
  });

  it('loses its record if it is gone, or if another has its name', async () => {
    assert.deepEqual(
      [await deletionsWhen(), await deletionsWhen({ metadata: { name: 'm-1', uid: 'second' } })],
      [1, 1],
    );
  });
});

describe('a lost Lease of slots', () => {
  const { cluster } = clusterThat(() => undefined);
  const holds = async (changes: Parameters<typeof joinedHost>[1], metadata: Partial<Node['metadata']>) => {
    const host = joinedHost(1, changes);
    const status = { addresses: [{ type: 'InternalIP', address: host.spec.address }] };
    const nodes = [{ metadata: { ...nodeFor(host).metadata, ...metadata }, status }];
    return (await cluster.slots.holders({ hosts: [host], nodes })).includes(host.name);
  };
  const cordoned = { annotations: { 'casement.dev/cordoned': 'true' } };

  it('is rebuilt from the label of a Node that has lost its annotations', async () => {
    assert.ok(await holds({}, { annotations: {}, labels: { 'windowsmachineconfig.openshift.io/upgrading': 'true' } }));
  });

  it('is rebuilt with no label for a held node, and for one that was serving when it was cordoned', async () => {
    assert.ok(await holds({ spec: { held: true } }, {}));
    assert.ok(await holds({ status: { daemonSets: ['kube-system/kube-proxy'] } }, cordoned));
  });

  it('gives no slot to a node that serves, joins, or was down when it was cordoned', async () => {
    const none = [holds({}, {}), holds({}, cordoned), holds({ status: { daemonSets: [] } }, cordoned)];
    assert.deepEqual(await Promise.all(none), [false, false, false]);
  });
});
