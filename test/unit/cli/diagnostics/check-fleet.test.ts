import assert from 'node:assert/strict';
import { setImmediate as tick } from 'node:timers/promises';
import { checkFleet, checkSettings } from '../../../../cli/diagnostics/check-fleet.js';
import { Cluster } from '../../../../clients/cluster/cluster.js';
import { Kube } from '../../../../clients/kube/client.js';
import { KubeError } from '../../../../clients/kube/errors.js';
import type { ApiRequest } from '../../../../clients/kube/transport.js';
import { failed } from '../../../../model/checks/results.js';
import { skewResult } from '../../../../model/checks/host-checks.js';
import type { FleetSnapshot } from '../../../../model/reconcile/fleet-config.js';
import { CasementError } from '../../../../model/util/errors.js';
import { buildSnapshot, desiredConfig, FACTS } from '../../../support/fixtures.js';

/** Checks a cluster that has no SSH key and an invalid release. Returns the failed checks that have this reason. */
async function checksFailingWith(reason: string, spec = {}): Promise<string[]> {
  const json = async ({ path }: ApiRequest) => {
    if (path === '/version') return { gitVersion: 'v1.34.1' };
    if (path.includes('/windowsfleets/')) return { metadata: {}, spec: { release: 'broken', ...spec } };
    if (/\/(windowshosts|nodes|daemonsets)$/.test(path)) return { items: [], metadata: {} };
    if (path.endsWith('/namespaces/kube-system')) return { metadata: { uid: FACTS.id } };
    // The release answers last, so that the reconciler would report any other fault first.
    if (path.endsWith('/windowsreleases/broken')) return tick({ metadata: {}, spec: {} });
    throw new KubeError(404, {}, path);
  };
  const cluster = new Cluster(Object.assign(Object.create(Kube.prototype), { transport: { json } }), 'lab', 'casement');
  cluster.settings.kubeadmFacts = () => Promise.resolve(FACTS);
  const { results } = await checkFleet(cluster);
  return results.filter((result) => result.reason === reason).map(({ check }) => check);
}

describe('the settings in casement check', () => {
  it('leave out a fault that another check has reported, whatever its words', () => {
    const frozen: FleetSnapshot['frozen'] = [
      { reason: 'KeyMissing', message: 'There is no key.' },
      { reason: 'FleetMissing', message: 'It is missing.' },
    ];
    const snapshot = { frozen, frozenBy: { key: frozen[0] }, hosts: [], nodes: [], slotHolders: [], now: 0 };
    const results = checkSettings(snapshot, [failed('key', new CasementError('KeyMissing', 'It is missing.'))]);
    assert.deepEqual(
      results.map(({ reason }) => reason),
      ['FleetMissing'],
    );
  });

  it('show a missing key and an invalid release once each', async () => {
    assert.deepEqual(await checksFailingWith('KeyMissing'), ['key']);
    assert.deepEqual(await checksFailingWith('InvalidSettings'), ['release']);
  });

  it('show a version skew once', () => {
    const desired = { ...desiredConfig(), serverVersion: 'v1.20.0' };
    const snapshot = buildSnapshot([], { desired });
    const showsSkew = (reported) => checkSettings(snapshot, reported).some(({ reason }) => reason === 'VersionSkew');
    assert.equal(showsSkew([]), true);
    assert.equal(showsSkew([skewResult(desired.release, desired.serverVersion)]), false);
  });

  it('show both of two faults that have the same reason', async () => {
    const spec = { trustedCA: { configMap: 'missing' } };
    assert.deepEqual(await checksFailingWith('InvalidSettings', spec), ['settings', 'release']);
  });
});
