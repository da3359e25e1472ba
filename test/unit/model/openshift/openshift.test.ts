import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { platformCommand } from '../../../../clients/windows/scripts.js';
import { tool } from '../../../../lab/paths.js';
import { createAuthority } from '../../../../lab/util/pki.js';
import { buildNodeIdentity } from '../../../../model/checks/preflight.js';
import { WMCO_PREFIX } from '../../../../model/contract/names.js';
import { registryResources } from '../../../../model/desired-state/components/registries.js';
import { desiredHost, fleetFingerprint } from '../../../../model/desired-state/desired.js';
import { liveLayer } from '../../../../model/desired-state/live.js';
import { withOpenShift } from '../../../../model/openshift/facts.js';
import { newestWorkerConfig, readIgnition } from '../../../../model/openshift/ignition.js';
import { networkFacts } from '../../../../model/openshift/network.js';
import { assertHasOverlay, kubeProxyTemplate } from '../../../../model/openshift/overlay.js';
import { whyNotAdoptable } from '../../../../model/openshift/wmco.js';
import { nodeManagerObjects } from '../../../../model/platforms/azure.js';
import { chooseNodeName, platformProblems } from '../../../../model/platforms/platforms.js';
import { desiredConfig, release } from '../../../support/fixtures.js';

const CLOUD_CONFIG = '/etc/kubernetes/cloud.conf';

function machineConfig(contents, flags = `--cloud-provider=external \\\n --cloud-config=${CLOUD_CONFIG}`) {
  const unit = { name: 'kubelet.service', contents: `[Service]\n# --cloud-provider=old\nExecStart=kubelet ${flags}\n` };
  const config = { storage: { files: [{ path: CLOUD_CONFIG, contents }] }, systemd: { units: [unit] } };
  return { metadata: { name: 'rendered-worker-1' }, spec: { config } };
}

describe('Ignition', () => {
  const text = 'password = "ä+b c%"\n';
  const sources = {
    plain: { source: `data:,${encodeURIComponent(text)}` },
    base64: { source: `data:text/plain;charset=utf-8;base64,${Buffer.from(text).toString('base64')}` },
    gzip: { source: `data:;base64,${gzipSync(text).toString('base64')}`, compression: 'gzip' },
  };
  for (const [name, contents] of Object.entries(sources)) {
    it(`reads a ${name} source`, () => {
      const { cloudProvider, cloudConfig } = readIgnition(machineConfig(contents));
      assert.deepEqual([cloudProvider, cloudConfig], ['external', { name: 'cloud.conf', text }]);
    });
  }

  it('names a file that it cannot read, and quotes none of it', () => {
    const bomb = { source: `data:;base64,${gzipSync(Buffer.alloc(2 ** 21)).toString('base64')}`, compression: 'gzip' };
    for (const contents of [
      { source: 'https://127.0.0.1/secret' },
      { source: 'data:,secret', compression: 'gzip' },
      bomb,
    ]) {
      assert.throws(
        () => readIgnition(machineConfig(contents)),
        ({ message }) => message.includes(`rendered-worker-1 has a ${CLOUD_CONFIG}`) && !message.includes('secret'),
      );
    }
    assert.throws(() => readIgnition(undefined), /rendered-worker-\* does not exist/);
  });

  it("takes the newest rendering for workers, and no other pool's", () => {
    const made = (name, day) => ({ metadata: { name, creationTimestamp: `2030-01-0${day}T00:00:00Z` } });
    const all = [
      made('rendered-worker-b', 1),
      made('rendered-worker-a', 2),
      made('rendered-worker-rt-c', 3),
      made('rendered-master-d', 3),
    ];
    assert.equal(newestWorkerConfig(all)?.metadata.name, 'rendered-worker-a');
  });

  it('restarts the kubelet for a new cloud configuration, whose text is in no target', () => {
    const wanted = (hash) => {
      const base = desiredConfig();
      return desiredHost(
        { ...base, settings: { ...base.settings, cloudConfig: { name: 'cloud.conf', hash } } },
        { nodeName: 'n', nodeIP: '127.0.0.1' },
      );
    };
    const kubelet = wanted('one').resources.find(({ name }) => name === 'kubelet');
    assert.match(kubelet?.commandLine, /--cloud-config=C:\\k\\cloud\.conf/);
    assert.ok(kubelet?.loadsAtStart.includes('one'));
    assert.notEqual(wanted('one').fingerprint, wanted('two').fingerprint);
    const inputs = {
      daemonScript: '',
      kubeletClientCa: '',
      registries: { rules: [], hosts: [], logins: {} },
      logs: desiredConfig().fleet.spec.logs,
    };
    const { resources } = liveLayer({ ...inputs, cloudConfig: { name: 'cloud.conf', text } });
    assert.deepEqual(resources.find(({ name }) => name === 'C:\\k\\cloud.conf')?.content, { text });
  });
});

describe("OpenShift's networks", () => {
  const read = ({ networkType = 'OVNKubernetes', services = '172.30.0.0/16', cidr = '10.132.0.0/14' }) =>
    networkFacts(
      { spec: { networkType, serviceNetwork: [services] } },
      {
        spec: {
          defaultNetwork: { ovnKubernetesConfig: { hybridOverlayConfig: { hybridClusterNetwork: [{ cidr }] } } },
        },
      },
    );

  it("put the cluster's DNS at the tenth address of the service network", () => {
    assert.deepEqual(read({ services: '10.20.4.0/22' }).clusterDNS, ['10.20.4.10']);
  });

  it('are refused with the reason where Windows cannot use them', () => {
    assert.throws(
      () => read({ networkType: 'OpenShiftSDN' }),
      /has networkType OpenShiftSDN, but Windows nodes need OVNKubernetes/,
    );
    assert.throws(() => read({ cidr: '240.1.0.0/16' }), /does not route 240\.0\.0\.0\/4/);
    assert.throws(() => read({ services: 'fd02::/112' }), /need an IPv4 network/);
  });

  it('need a release with the programs of the overlay', () => {
    assert.throws(() => assertHasOverlay(release()), /lacks hybrid-overlay-node, kube-proxy.*casement release import/);
  });
});

describe("kube-proxy's configuration", () => {
  /** The Linux program knows no kernelspace mode, so it always stops at its validation, and lists every fault. */
  function complaints(template: string): string {
    const folder = mkdtempSync(join(tmpdir(), 'casement-kube-proxy-'));
    const file = join(folder, 'kube-proxy.conf');
    writeFileSync(file, template.replace('{{subnet}}', '10.132.0.0/23').replace('{{vip}}', '10.132.0.5'));
    const { stderr } = spawnSync(tool('kube-proxy'), [`--config=${file}`], { encoding: 'utf8' });
    rmSync(folder, { recursive: true });
    return stderr.replace(/^W.*Setting GA feature gate.*\n/gm, '');
  }
  const ONLY_THE_MODE =
    /^E[^\n]*failed validate: KubeProxyConfiguration\.Mode\.ProxyMode: Invalid value: \\"kernelspace\\": must be [^:\n]*\n$/;

  for (const version of ['v1.32.0', 'v1.34.3']) {
    it(`for ${version} has no fault for the real kube-proxy but that its mode is Windows's`, () => {
      assert.match(complaints(kubeProxyTemplate('win-1', version)), ONLY_THE_MODE);
    });
  }

  it('would be found out if it had an unknown field or a wrong value', () => {
    const template = kubeProxyTemplate('win-1', 'v1.34.3');
    assert.match(complaints(template.replace('enableDSR', 'enableDsr')), /unknown field.*enableDsr/);
    assert.match(complaints(template.replace('{{subnet}}', 'nonsense')), /ClusterCIDR/);
  });
});

describe('platforms', () => {
  const facts = { hostname: 'WIN-A', dnsSuffix: 'Corp.Example', build: 20348, addresses: ['10.0.0.5'] };
  const probe = (cloudHostname = '', more = {}) => ({
    cloudHostname,
    publicAddresses: [],
    ec2Launch: '',
    revision: 2849,
    ...more,
  });
  const long = `${'a'.repeat(70)}.c.project.internal`;
  const NAMES = [
    [{ platform: 'none' }, 'win-a'],
    [{ platform: 'azure', machine: 'm-1' }, 'win-a'],
    [{ platform: 'aws', probed: probe('ip-10-0-0-5.one.example ip-10-0-0-5.two.example') }, 'ip-10-0-0-5.one.example'],
    [{ platform: 'gcp', probed: probe('win-a.c.project.internal') }, 'win-a.c.project.internal'],
    [{ platform: 'gcp', probed: probe(long) }, 'a'.repeat(63)],
    [{ platform: 'vsphere' }, 'win-a.corp.example'],
    [{ platform: 'vsphere', machine: 'm-1' }, 'm-1.corp.example'],
    [{ platform: 'nutanix', machine: 'm-1' }, 'm-1'],
  ];
  for (const [place, name] of NAMES) {
    it(`${place.platform} names a node ${JSON.stringify(name)}, and allows that name in its certificate`, () => {
      assert.equal(chooseNodeName(facts, place), name);
      assert.ok(buildNodeIdentity(facts, { nodeName: name, nodeIP: '10.0.0.5' }, place).names.includes(name));
    });
  }

  it("allow a cloud's public name and address in a certificate, and keep them while its metadata is silent", () => {
    const node = { nodeName: 'win-a', nodeIP: '10.0.0.5' };
    const probed = probe('win-a', { publicAddresses: ['public.example', '198.51.100.7'] });
    const told = buildNodeIdentity(facts, node, { platform: 'aws', probed });
    assert.deepEqual([told.names.at(-1), told.addresses], ['public.example', ['10.0.0.5', '198.51.100.7']]);
    assert.deepEqual(buildNodeIdentity(facts, node, { platform: 'aws', probed: probe() }, told), told);
  });

  it('refuse a host whose metadata does not answer, and let a static address through once HNS keeps it', () => {
    assert.match(
      platformProblems(facts, { platform: 'aws', probed: probe() }).join(),
      /instance metadata.*does not answer/,
    );
    const problems = (keepsStaticAddress) =>
      platformProblems(
        { ...facts, build: 17763 },
        { platform: 'none', overlay: {}, probed: probe('', { hasStaticAddress: true, keepsStaticAddress }) },
      ).filter(Boolean);
    assert.deepEqual([problems(false).length, problems(true).length], [1, 0]);
  });

  it("are asked with a command that fits cmd.exe's limit", () => {
    assert.ok(platformCommand('nutanix').length < 8191);
  });
});

describe('a rotated kubelet client CA', () => {
  const node = { nodeName: 'n', nodeIP: '127.0.0.1' };
  async function trusting(...names: string[]) {
    const authorities = await Promise.all(names.map((name) => createAuthority(name)));
    return {
      ...desiredConfig(),
      facts: { ...desiredConfig().facts, kubeletClientCa: authorities.map(({ cert }) => cert).join('') },
    };
  }

  it("restarts kubelets only for the API server's own signer, and is no new rollout", async () => {
    const before = await trusting('kube-apiserver-to-kubelet-signer@1', 'kube-csr-signer@1');
    const routine = await trusting('kube-apiserver-to-kubelet-signer@1', 'kube-csr-signer@2');
    const renewed = await trusting('kube-apiserver-to-kubelet-signer@2', 'kube-csr-signer@2');
    const [first, ...later] = [before, routine, renewed].map((one) => desiredHost(one, node).fingerprint);
    assert.deepEqual(
      later.map((one) => one === first),
      [true, false],
    );
    assert.equal(fleetFingerprint(renewed), fleetFingerprint(before));
  });
});

describe("OpenShift's registries", () => {
  it('keep a node off a forbidden source although its only mirror renames the repository', () => {
    const rules = [{ source: 'quay.io/team/release', mirrors: ['mirror.example/other'], neverContactSource: true }];
    const { text } = registryResources({ rules, hosts: [], logins: {} }).at(-1).content;
    assert.match(text, /^server = "https:\/\/mirror\.example\/v2"/);
    assert.doesNotMatch(text, /quay\.io/);
  });

  function logins(auths: object) {
    const { settings, fleet } = desiredConfig();
    const objects = {
      infrastructure: { status: { apiServerInternalURI: 'https://api.example' } },
      network: {},
      operatorNetwork: {},
      proxy: {},
      controllerConfig: { spec: { kubeAPIServerServingCAData: 'any' } },
      ignition: { cloudProvider: '' },
      mirrorSets: [],
      pullSecret: { metadata: { name: 'pull-secret' }, data: { '.dockerconfigjson': btoa(JSON.stringify({ auths })) } },
    };
    const live = { registries: { rules: [], hosts: [], logins: {} } };
    return withOpenShift({ settings, live }, fleet.spec, objects).live.registries.logins;
  }

  it('send no login that is not a user and a password', () => {
    assert.deepEqual(logins({ 'b.example': {}, 'c.example': { auth: btoa('u:p') } }), { 'c.example': btoa('u:p') });
    assert.throws(() => logins({ 'a.example': { auth: 'u:p' }, 'c.example': { auth: btoa('u:p') } }), {
      reason: 'ClusterFactsMissing',
      message: /^Secret openshift-config\/pull-secret has a damaged entry for registry a\.example: .*No host changes/,
    });
  });
});

describe("WMCO's node", () => {
  it('is not adopted in the middle of its upgrade, or while it is down', () => {
    const why = (desired, ready) => {
      const annotations = { [`${WMCO_PREFIX}/version`]: '10.1', [`${WMCO_PREFIX}/desired-version`]: desired };
      return whyNotAdoptable({
        metadata: { name: 'n', annotations },
        status: { conditions: [{ type: 'Ready', status: ready }] },
      });
    };
    assert.match(why('10.2', 'True'), /in the middle of a change by WMCO/);
    assert.match(why('10.1', 'False'), /is not Ready/);
    assert.equal(why('10.1', 'True'), undefined);
  });
});

describe("Azure's node manager without instance metadata", () => {
  it('reads the cloud configuration from the Secret that the fleet names', () => {
    const wanted = desiredConfig(
      {},
      {},
      { azure: { nodeManager: { useInstanceMetadata: false, cloudConfigSecret: 'own' } } },
    );
    const { containers, volumes } = nodeManagerObjects(wanted).daemonSet.spec.template.spec;
    const volume = volumes.find(({ secret }) => secret?.secretName === 'own');
    const { mountPath } = containers[0].volumeMounts.find(({ name }) => name === volume.name);
    assert.ok(containers[0].args.includes(`--cloud-config=${mountPath}\\cloud-config`));
  });
});
