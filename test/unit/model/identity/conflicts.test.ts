import assert from 'node:assert/strict';
import { preflight } from '../../../../model/checks/preflight.js';
import type { Observation } from '../../../../model/desired-state/observation.js';
import { PATHS } from '../../../../model/desired-state/paths.js';
import { conflictError, unlistedFiles, wantedResources } from '../../../../model/identity/conflicts.js';
import { desiredConfig, joinedHost } from '../../../support/fixtures.js';

describe("what is the owner's on a host", () => {
  const plain = desiredConfig();
  const addOns = ['windows_exporter', 'csi-proxy'].map((name) => ({ ...plain.release.artifacts[0], name }));
  const withAddOns = { ...plain, release: { ...plain.release, artifacts: [...plain.release.artifacts, ...addOns] } };
  const installed = wantedResources(withAddOns).map((resource) => ({ resource }));
  const JOINED = { cluster: { id: 'ours' }, nodeName: 'win-1', committed: {}, installed };

  function observe({ manifest = null as object | null, states = [] as object[], ...facts }) {
    const machine = { hostname: 'win-1', build: 20348, isServer: true, isAmd64: true, freeBytes: 2 ** 40 };
    const idle = { services: [], listeners: [], pipes: [], ownPrograms: [] };
    const all = { ...machine, now: '1970-01-01', addresses: ['127.0.0.1'], ...idle, ...facts };
    return { facts: all, manifest, states } as unknown as Observation;
  }
  const check = (observed: Observation, wanted = withAddOns) => {
    const contact = { host: joinedHost(1), reachedAt: '127.0.0.1', clusterId: 'ours', now: 0 };
    return preflight({ ...contact, observed, wanted: wantedResources(wanted) });
  };
  const service = (name: string, more = {}) => ({ services: [{ name, description: 'Theirs', programs: [], ...more }] });

  const IN_THE_WAY_OF_ADD_ONS: [string, object][] = [
    ['service Windows_Exporter', service('Windows_Exporter')],
    ['service csi-proxy', service('csi-proxy')],
    ['service csiproxy, which uses the named pipes of csi-proxy', service('csiproxy')],
    ['agent.exe, which listens on TCP port 9182', { listeners: [{ port: 9182, program: 'C:\\agent.exe' }] }],
    ['named pipe csi-proxy-disk-v1', { pipes: ['csi-proxy-disk-v1'] }],
    ['csi-proxy.exe', { states: [{ key: `file:${PATHS.csiProxy}`, foreign: true }] }],
  ];
  for (const [named, facts] of IN_THE_WAY_OF_ADD_ONS) {
    it(`keeps a release away only if that needs its place, and never a repair: ${named}`, () => {
      assert.throws(() => check(observe(facts)), { reason: 'PreflightFailed', message: new RegExp(named) });
      assert.equal(check(observe(facts), plain).nodeName, 'win-1');

      const joined = observe({ ...facts, manifest: JOINED });
      assert.equal(check(joined).nodeName, 'win-1');
      assert.match(conflictError(withAddOns, joined)?.message ?? '', new RegExp(`^On win-1, .*${named}`));
      assert.equal(conflictError(plain, joined), undefined);
    });
  }

  it("refuses a host where the kubelet's port or containerd's pipe is taken, under any name", () => {
    const taken = observe({ listeners: [{ port: 10250, program: '' }], pipes: ['containerd-containerd'] });
    assert.throws(() => check(taken, plain), /TCP port 10250 of kubelet.*pipe containerd-containerd/);
  });

  it('refuses a node whose listed kubelet service has been replaced', () => {
    assert.throws(
      () => check(observe({ ...service('kubelet'), manifest: JOINED })),
      /kubelet service that Casement did/,
    );
  });

  it("finds no conflict with Casement's own port, pipes, or service with an edited description", () => {
    const own = observe({
      ...service('windows_exporter', { programs: [PATHS.exporter.toUpperCase()] }),
      listeners: [{ port: 9182, program: PATHS.exporter }],
      pipes: ['csi-proxy-disk-v1', 'containerd-containerd'],
      ownPrograms: [PATHS.csiProxy, PATHS.containerd],
      manifest: JOINED,
    });
    assert.equal(conflictError(withAddOns, own), undefined);
  });

  it("takes unlisted files for Casement's only on an adopted node, or where its manifest is lost", () => {
    const unlisted = (facts: object) => unlistedFiles(wantedResources(plain), observe(facts)).length > 0;
    const adopted = { manifest: { installed: [], committed: { adopted: {} } } };
    const lost = service('kubelet', { description: 'Casement managed kubelet' });
    assert.deepEqual([{}, { manifest: JOINED }, adopted, lost].map(unlisted), [true, false, false, false]);
  });
});
