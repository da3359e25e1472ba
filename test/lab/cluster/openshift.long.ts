import assert from 'node:assert/strict';
import { X509Certificate } from 'node:crypto';
import { readdirSync } from 'node:fs';
import { decrypt, readMessage } from 'openpgp';
import { ConfigMaps, Nodes, Secrets } from '../../../clients/kube/resources.js';
import { createAuthority } from '../../../lab/util/pki.js';
import { deployWorkload, eventually, readyPods, useLab, workload, type LabHost } from '../../support/lab.js';
import * as openshift from '../../support/openshift.js';
import { kubeProxyState, WICD, WMCO_NAMESPACE, WMCO_PATHS, WMCO_PREFIX } from '../../support/openshift.js';

describe("the lab's OpenShift", function () {
  this.timeout(120_000);
  const lab = useLab({ distribution: 'openshift', platform: 'vsphere', hosts: [{}], engine: false });
  const web = workload({ replicas: 2, minAvailable: 1, stopSeconds: 0 });
  const nodeOf = async ({ nodeName }: LabHost) => (await lab.kube.of(Nodes).get(nodeName)) ?? assert.fail(nodeName);
  const networksOf = ({ machine }: LabHost) => machine.hnsNetworks().filter(({ type }) => type === 'Overlay');
  const stateOf = (host: LabHost, service: string) => host.services().find(({ name }) => name === service)?.state;
  let byoh: LabHost;
  let ofMachine: LabHost;
  let trustedCa: string;

  it("has no kubeadm objects and no bootstrapper's Secret", async () => {
    assert.equal(await lab.kube.of(ConfigMaps, 'kube-public').get('cluster-info'), undefined);
    assert.deepEqual(await lab.kube.of(Secrets, openshift.MCO_NAMESPACE).list(), []);
  });

  it("publishes the proxy's status, and injects its CA with the system's roots", async () => {
    trustedCa = (await createAuthority('proxy')).cert;
    const configMaps = lab.kube.of(ConfigMaps, 'default');
    const labels = { 'config.openshift.io/inject-trusted-cabundle': 'true' };
    await configMaps.create({ metadata: { name: 'trusted', labels } });
    await openshift.setClusterProxy(lab, { httpProxy: 'http://proxy.invalid:3128', noProxy: 'own.invalid', trustedCa });
    await eventually('the CA is injected', async () => {
      const bundle = (await configMaps.get('trusted'))?.data?.['ca-bundle.crt'];
      return bundle?.includes(trustedCa) && bundle.match(/BEGIN CERTIFICATE/g)?.length === 4;
    });
    const noProxy = await eventually(
      'a status',
      async () => (await lab.kube.of(openshift.Proxies).get('cluster'))?.status?.noProxy,
    );
    assert.equal(noProxy, '.cluster.local,.svc,10.128.0.0/14,127.0.0.1,172.30.0.0/16,localhost,own.invalid');
  });

  it('provisions a Machine only once it has user data', async () => {
    const set = await openshift.createMachineSet(lab);
    await eventually('it waits', async () => (await openshift.listMachines(lab))[0]?.status?.phase === 'Provisioning');
    assert.equal(lab.hosts.length, 1);
    await openshift.writeWmcoUserData(lab);
    const [provisioned] = await openshift.untilProvisioned(lab, set, 1);
    assert.ok(lab.hosts[0] && provisioned);
    [byoh, ofMachine] = [lab.hosts[0], provisioned.host];
    assert.equal(ofMachine.machine.hostname, 'WIN-TEMPLATE');
  });

  it('makes nodes as WMCO leaves them, which run pods', async () => {
    const proxy = { httpProxy: 'http://proxy.invalid:3128', noProxy: '127.0.0.1' };
    await Promise.all([openshift.leaveAsWmco(lab, byoh, { proxy, trustedCa }), openshift.leaveAsWmco(lab, ofMachine)]);
    await deployWorkload(lab, web);
    await eventually('both pods are ready', async () => (await readyPods(lab, web)).length === 2);

    const [machine] = await openshift.listMachines(lab);
    assert.deepEqual([machine?.status?.phase, machine?.status?.nodeRef?.name], ['Running', machine?.metadata.name]);
    assert.deepEqual(kubeProxyState(ofMachine), { serving: true, dsr: true });
    const { labels = {}, annotations = {} } = (await nodeOf(byoh)).metadata;
    assert.equal(labels[`${WMCO_PREFIX}/byoh`], 'true');
    const armour = annotations[`${WMCO_PREFIX}/username`]?.replaceAll('<wmcoMarker>', '\n');
    const message = await readMessage({
      armoredMessage: `-----BEGIN PGP MESSAGE-----\n\n${armour}\n-----END PGP MESSAGE-----`,
    });
    assert.equal((await decrypt({ message, passwords: [lab.privateKey] })).data, 'Administrator');
  });

  it("keeps each of the overlay's certificates, and reloads CNI for each", async () => {
    const reloads = openshift.cniReloads(byoh);
    await openshift.renewOverlayCertificate(byoh);
    const files = readdirSync(byoh.machine.realPath(WMCO_PATHS.cniFolder));
    assert.equal(files.filter((file) => /^ovnkube-client-[0-9-]+\.pem$/.test(file)).length, 2);
    await eventually('containerd reloads', () => openshift.cniReloads(byoh) > reloads);
  });

  it('has WICD bring a node back after a boot, on a new pod network', async () => {
    const [base, before] = networksOf(byoh);
    await byoh.reboot();
    await eventually('kube-proxy serves', () => kubeProxyState(byoh).serving);
    const [sameBase, after] = networksOf(byoh);
    assert.deepEqual(sameBase, base);
    assert.notEqual(after?.id, before?.id);
    await eventually('its pod runs', () => byoh.machine.processes().some(({ path }) => path.includes('shim')));
  });

  it("ends a deleted Machine's host and Node, and moves its pod", async () => {
    const [machine] = await openshift.listMachines(lab);
    assert.ok(machine);
    await openshift.scaleMachineSet(lab, 'winworker', 0);
    await eventually('the Machine is gone', async () => (await openshift.listMachines(lab)).length === 0);
    assert.equal(await lab.kube.of(Nodes).get(machine.metadata.name), undefined);
    assert.deepEqual(ofMachine.machine.processes(), []);
    await eventually('its pod has moved', async () => (await readyPods(lab, web)).length === 2);
  });

  it("loses services, variables, roots and containers to WICD's cleanup", async () => {
    await byoh.stopService(WICD);
    assert.equal(stateOf(byoh, 'kube-proxy'), 'Running');
    const args = ['cleanup', '--kubeconfig', WMCO_PATHS.wicdKubeconfig, '--namespace', WMCO_NAMESPACE];
    assert.equal(await byoh.machine.spawn(WMCO_PATHS.wicd, args).exited, 0);
    assert.equal(stateOf(byoh, 'kubelet'), undefined);
    assert.equal(byoh.machineVariables().HTTP_PROXY, undefined);
    assert.ok(!byoh.roots().some(({ subject }) => subject === new X509Certificate(trustedCa).subject));
    await eventually('nothing runs', () => byoh.machine.processes().length === 0);
  });

  it("shows a running WMCO by its leader's lock", async () => {
    const lock = () => lab.kube.of(ConfigMaps, WMCO_NAMESPACE).get('windows-machine-config-operator-lock');
    await openshift.runWmco(lab);
    assert.equal((await lock())?.metadata.ownerReferences?.[0]?.kind, 'Pod');
    await openshift.stopWmco(lab);
    assert.equal(await lock(), undefined);
  });
});
