import assert from 'node:assert/strict';
import { win32 } from 'node:path';
import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Secrets, ServiceMonitors } from '../../clients/kube/resources.js';
import { installMonitoring } from '../../lab/cluster/monitoring.js';
import { programProxy, pull, visit } from '../../lab/judges/observe.js';
import { startRegistry } from '../../lab/releases/registry.js';
import { createAuthority } from '../../lab/util/pki.js';
import { PATHS } from '../../model/desired-state/paths.js';
import { costOf, FREE } from '../support/costs.js';
import {
  driveContents,
  eventsOf,
  fleetStatus,
  hostAt,
  MINUTES,
  nodeOf,
  onDrive,
  readDrive,
  runPod,
  serviceOn,
  stopTimers,
  succeed,
  untilFleetSays,
  untilGone,
  untilIdle,
  untilReason,
} from '../support/engine.js';
import { eventually, leftovers, listHosts, useLab } from '../support/lab.js';
import * as openshift from '../support/openshift.js';
import { commandLineOf, overlayNetworks, untilOverlayServes } from '../support/overlay.js';

const CNI_CONFIG = 'C:\\k\\cni\\config\\cni.conf';

describe('OpenShift with no platform', function () {
  this.timeout(4 * MINUTES);
  const lab = useLab({
    distribution: 'openshift',
    openshift: { vxlanPort: 9898 },
    hosts: [{ containersInstalled: true }, { build: 17763, staticAddress: true }, { ubr: 587, hotfixes: [] }],
  });
  const host = () => hostAt(lab, 0);
  const cost = (change: () => unknown, shows: () => unknown) => costOf(lab, [host()], change, shows);
  before(() => stopTimers(lab));

  it('refuses, before it changes them, hosts whose Windows cannot do what the overlay needs', async () => {
    const [old, unpatched] = [hostAt(lab, 1), hostAt(lab, 2)];
    const before = [old, unpatched].map(driveContents);
    await listHosts(lab, [old, unpatched]);
    const { message } = await untilReason(lab, old, 'PreflightFailed');
    assert.match(message, /VXLAN port 9898, which needs Server 2022.*erase its static address.*DeviceLessNicDisabled/);
    assert.match((await untilReason(lab, unpatched, 'PreflightFailed')).message, /KB5012637/);
    assert.deepEqual([old, unpatched].map(driveContents), before);
  });

  it('joins a host with no token Secret, although HNS cuts SSH and refuses the first endpoints', async () => {
    await installMonitoring(lab);
    host().failHnsEndpoints(2);
    await listHosts(lab, [host()]);
    await untilOverlayServes(lab, [host()]);
    await runPod(lab, host(), 'web');
    assert.deepEqual(await lab.kube.of(Secrets, openshift.MCO_NAMESPACE).list(), []);
    assert.deepEqual(overlayNetworks(host()), [openshift.BASE_NETWORK, openshift.POD_NETWORK]);
    assert.match(commandLineOf(host(), 'hybrid-overlay-node'), /--hybrid-overlay-vxlan-port=9898/);
    assert.match(commandLineOf(host(), 'kubelet'), /--windows-priorityclass=ABOVE_NORMAL_PRIORITY_CLASS/);
    assert.equal(serviceOn(host(), 'csi-proxy')?.state, 'Running');
    const { labels = {} } = (await nodeOf(lab, host())).metadata;
    assert.equal(labels['node.openshift.io/os_id'], 'Windows');
    assert.equal(labels[`${openshift.WMCO_PREFIX}/byoh`], 'true');
    await untilIdle(lab);
  });

  it("serves metrics under the service CA's certificate, by the name that its ServiceMonitor checks", async () => {
    const monitor = await eventually('a monitor', () =>
      lab.kube.of(ServiceMonitors, 'casement').get('windows-exporter'),
    );
    const { serverName } = JSON.parse(JSON.stringify(monitor)).spec.endpoints[0].tlsConfig;
    const secret = await lab.kube.of(Secrets, 'casement').get('windows-machine-config-operator-tls');
    const issued = openshift.decoded(secret?.data?.['tls.crt']);
    const ca = issued.slice(issued.lastIndexOf('-----BEGIN'));
    assert.equal((await visit(host(), { port: 9182, path: '/metrics', ca, servername: serverName })).status, 200);
  });

  it('takes line endings for no drift, and keeps two of the certificates that the overlay renews', async () => {
    const folder = host().machine.realPath(PATHS.overlayCniConfig);
    const dated = () => readdirSync(folder).filter((name) => /^ovnkube-client-2/.test(name));
    for (; dated().length < 4; await sleep(1000)) await openshift.renewOverlayCertificate(host());
    await host().runTasks();
    assert.equal(dated().length, 2);
    assert.ok(existsSync(`${folder}/ovnkube-client-current.pem`));

    writeFileSync(host().machine.realPath(CNI_CONFIG), readDrive(host(), CNI_CONFIG).replaceAll('\n', '\r\n'));
    const [since, written] = [Date.now(), driveContents(host())['k/cni/config/cni.conf']];
    await host().runTasks();
    assert.equal((await succeed(lab, 'upgrade', host().nodeName)).outcome, 'unchanged');
    assert.ok(written);
    assert.equal(driveContents(host())['k/cni/config/cni.conf'], written);
    assert.deepEqual(eventsOf(host(), 'service', since), []);
  });

  it("follows a mirror set, the pull secret, a registry's CA and the exporter's certificate, with no drain", async () => {
    const registry = await startRegistry({ login: { username: 'puller', password: 'mirror-password' } });
    try {
      const digest = registry.push('mirror/team/app');
      const imageDigestMirrors = [
        {
          source: 'source.invalid/team',
          mirrors: [`${registry.host}/mirror/team`],
          mirrorSourcePolicy: 'NeverContactSource',
        },
      ];
      const change = async () => {
        await openshift.setRegistryCas(lab, { [registry.host]: registry.ca });
        await openshift.setPullSecret(lab, { [registry.host]: 'puller:mirror-password' });
        await lab.kube
          .of(openshift.ImageDigestMirrorSets)
          .create({ metadata: { name: 'team' }, spec: { imageDigestMirrors } });
      };
      const pulls = async () => (await pull(host(), `source.invalid/team/app@${digest}`)).from?.includes(registry.host);
      assert.deepEqual(await cost(change, pulls), FREE);

      const tls = () => readDrive(host(), PATHS.exporterKeyPair);
      const issued = tls();
      const clear = async () => {
        await lab.kube.of(openshift.ImageDigestMirrorSets).delete('team');
        await lab.kube.of(Secrets, 'casement').delete('windows-machine-config-operator-tls');
      };
      assert.deepEqual(
        await cost(clear, () => !onDrive(host(), `${PATHS.registries}\\source.invalid`) && tls() !== issued),
        FREE,
      );
    } finally {
      await registry.stop();
    }
  });

  it("follows the cluster's proxy, its trusted CA and the kubelet's CA", async () => {
    const { cert } = await createAuthority('corporate proxy');
    let kubeletCa = '';
    const change = async () => {
      await openshift.setClusterProxy(lab, {
        httpsProxy: 'http://proxy.invalid:3128',
        noProxy: 'a.invalid,b.invalid',
        trustedCa: cert,
      });
      kubeletCa = await openshift.rotateKubeletCa(lab);
    };
    const shows = () =>
      programProxy(host(), 'kubelet', 'https://c.invalid') &&
      readDrive(host(), PATHS.kubeletCa).trim() === kubeletCa.trim();
    const { drained, boots } = await cost(change, shows);
    assert.deepEqual([[...new Set(drained)], boots], [[host().nodeName], 0]);
    assert.equal(programProxy(host(), 'kubelet', 'https://b.invalid'), undefined);
    assert.match(host().machineVariables().NO_PROXY ?? '', /,a\.invalid,b\.invalid,/);
    assert.ok(
      host()
        .roots()
        .some(({ subject }) => subject.includes('corporate proxy')),
    );
    await untilOverlayServes(lab, [host()]);
  });

  it('names a missing cluster object and a missing overlay in the status, and removes nothing', async () => {
    const since = Date.now();
    const proxies = lab.kube.of(openshift.Proxies);
    const { spec } = (await proxies.get('cluster')) ?? {};
    await openshift.patchHybridOverlay(lab, null);
    await untilFleetSays(lab, /has no hybrid networking, which Windows nodes need/);
    await openshift.patchHybridOverlay(lab, {
      hybridClusterNetwork: [openshift.HYBRID_NETWORK],
      hybridOverlayVXLANPort: 9898,
    });
    await proxies.delete('cluster');
    await untilFleetSays(lab, /Proxy cluster does not exist/);
    assert.deepEqual(eventsOf(host(), 'exec', since), []);
    await proxies.create({ metadata: { name: 'cluster' }, spec });
    await eventually('all is well again', async () => (await fleetStatus(lab)).reason === 'Converged');
    assert.deepEqual(eventsOf(host(), 'service', since), []);
  });

  it('has the config daemon restore the overlay after a boot, with the engine stopped', async () => {
    await untilIdle(lab);
    await lab.workers[0]?.stop();
    const since = Date.now();
    await host().reboot();
    await untilOverlayServes(lab, [host()]);
    await runPod(lab, host(), 'after-boot');
    assert.deepEqual(eventsOf(host(), 'exec', since), []);
    await lab.startWorker();
  });

  it('deletes both networks on removal, although HNS at first leaves them', async () => {
    host().ignoreHnsRemovals(2);
    await listHosts(lab, []);
    await untilGone(lab, host());
    assert.deepEqual(
      [overlayNetworks(host()), leftovers(host()), host().machineVariables().NO_PROXY],
      [[], [], undefined],
    );
    assert.deepEqual(
      host()
        .services()
        .filter(({ builtIn }) => !builtIn),
      [],
    );
    assert.ok(!onDrive(host(), win32.dirname(PATHS.overlayLog)));
  });
});
