import assert from 'node:assert/strict';
import { stringify } from 'yaml';
import { LINUX_KUBELET_CONFIG } from '../../../lab/cluster/kubeadm.js';
import { kubeconfigText } from '../../../lab/cluster/kubeconfig.js';
import { credentialProviderFor, visit } from '../../../lab/judges/observe.js';
import { tool } from '../../../lab/paths.js';
import { KubeletConfigSchema } from '../../../lab/programs/kubelet/config.js';
import { SWITCHES, VALUED } from '../../../lab/programs/kubelet/options.js';
import { RELEASES } from '../../../lab/releases/releases.js';
import { createAuthority, type Authority } from '../../../lab/util/pki.js';
import { run } from '../../support/commands.js';
import { eventually } from '../../support/eventually.js';
import { FakeMachine } from '../../support/fake-machine.js';
import * as node from '../../support/hand-made-node.js';

describe("the lab's stand-in kubelet", () => {
  let machine: FakeMachine;
  const log = () => node.readText(machine, node.KUBELET_LOG);
  const start = (...flags: string[]) => machine.startService(node.LOG_RUNNER, [...node.KUBELET_ARGS, ...flags]);
  const startContainerd = () => machine.startService(node.CONTAINERD, node.CONTAINERD_ARGS).started;
  const configure = (fields: object) =>
    machine.writeFile(node.KUBELET_CONFIG, stringify({ ...node.WINDOWS_KUBELET_CONFIG, ...fields }));

  async function assertNeverStarts(reason: RegExp, ...flags: string[]) {
    assert.equal(await start(...flags).started, false);
    assert.match(log(), reason);
  }

  async function assertEndsOnceRunning(reason: RegExp, ...flags: string[]) {
    const service = start(...flags);
    assert.deepEqual([await service.started, await service.exited], [true, 1]);
    assert.match(log(), reason);
  }

  beforeEach(() => {
    machine = new FakeMachine();
    node.writeNodeFiles(machine, RELEASES.current);
  });
  afterEach(() => machine.dispose());

  it('runs as a service until it is asked to stop', async () => {
    await startContainerd();
    configure({ enforceNodeAllocatable: ['none'], containerRuntimeEndpoint: 'npipe://./pipe/containerd-containerd' });
    const service = start('--v', '2', '--node-labels=a=b,node.kubernetes.io/c=', '--register-with-taints=d:NoSchedule');
    await eventually('it has started', () => log().includes('Standalone mode'), 5000);
    assert.match(log(), /Kubelet version v1\.33\.7/);
    assert.equal(await service.stop(), 0);
  });

  const badFlags: [string, RegExp][] = [
    ['--network-plugin=cni', /unknown flag: --network-plugin/],
    ['--logtostderr=false', /unknown flag: --logtostderr/],
    ['-config=C:\\k\\kubelet.conf', /unknown shorthand flag/],
    ['stray', /unknown command stray/],
    ['--cert-dir', /flag needs an argument/],
    ['--register-node=yes', /invalid boolean value/],
    ['--windows-priorityclass=AboveNormal', /invalid value "AboveNormal"/],
    ['--cloud-provider=aws', /invalid value "aws"/],
    ['--node-ip=win-a', /bad --node-ip/],
    ['--node-labels=node-role.kubernetes.io/worker=', /unknown 'kubernetes.io' or 'k8s.io' label/],
    ['--node-labels=a=b c', /invalid node label/],
    ['--register-with-taints=os=Windows', /invalid taint spec/],
    ['--cgroups-per-qos', /cgroupsPerQOS must be false/],
    ['--config=C:\\absent', /cannot find the file/],
  ];
  for (const [flag, reason] of badFlags) it(`refuses ${flag}`, () => assertNeverStarts(reason, flag));

  const badFields: [object, RegExp][] = [
    [{ clusterDns: ['10.96.0.10'] }, /strict decoding error.*clusterDns/],
    [{ authentication: { x509: { clientCaFile: 'C:\\k\\ca.crt' } } }, /strict decoding error.*clientCaFile/],
    [{ clusterDNS: '10.96.0.10' }, /clusterDNS/],
    [{ runtimeRequestTimeout: 600 }, /runtimeRequestTimeout/],
    [{ systemReserved: { memory: '2GB' } }, /systemReserved.memory/],
    [{ kind: 'Config' }, /kind/],
    [{ cgroupsPerQOS: undefined }, /cgroupsPerQOS must be false/],
    [{ enforceNodeAllocatable: undefined }, /enforceNodeAllocatable must be empty/],
    [{ resolvConf: undefined }, /resolvConf must be the empty string/],
    [{ containerRuntimeEndpoint: undefined }, /not a named pipe/],
    [{ staticPodPath: '/etc/kubernetes/manifests' }, /needs a drive letter/],
  ];
  for (const [fields, reason] of badFields) {
    const what = JSON.stringify(fields, (_, value) => value ?? 'left out');
    it(`refuses ${what}`, () => {
      configure(fields);
      return assertNeverStarts(reason);
    });
  }

  it("refuses the cluster's own Linux configuration", () => {
    machine.writeFile(node.KUBELET_CONFIG, stringify(LINUX_KUBELET_CONFIG));
    return assertNeverStarts(/needs a drive letter/);
  });

  it('loses --pod-infra-container-image in 1.35', () => {
    node.writeNodeFiles(machine, { ...RELEASES.next, kubernetes: 'v1.35.0' });
    return assertNeverStarts(/unknown flag/, '--pod-infra-container-image=pause');
  });

  it('does not start from the broken release', () => {
    node.writeNodeFiles(machine, RELEASES.broken);
    return assertNeverStarts(/cannot start/);
  });

  it('can be built to crash once it is Running', () => {
    node.writeNodeFiles(machine, { ...RELEASES.next, kubeletDefect: 'crashes' });
    return assertEndsOnceRunning(/has crashed/);
  });

  it('ends without containerd', () => assertEndsOnceRunning(/no CRI runtime answers/));

  it('ends without its client CA', () => {
    configure({ authentication: { x509: { clientCAFile: 'C:\\k\\ca.crt' } } });
    return assertEndsOnceRunning(/unable to load client CA file/);
  });

  it('ends with neither a kubeconfig nor a bootstrap kubeconfig', () =>
    assertEndsOnceRunning(/unable to load bootstrap/, '--kubeconfig=C:\\k\\a', '--bootstrap-kubeconfig=C:\\k\\b'));

  it('takes only an https server on loopback', () => {
    machine.writeFile('C:\\k\\a', kubeconfigText({ server: 'not-an-address', ca: '' }, { token: 't' }));
    return assertEndsOnceRunning(/only https on loopback/, '--kubeconfig=C:\\k\\a');
  });

  async function startStandalone(...flags: string[]) {
    await startContainerd();
    start(...flags);
    await eventually('it has started', () => log().includes('Standalone mode'), 5000);
  }

  describe('its HTTPS port', () => {
    const CA_FILE = 'C:\\k\\ca.crt';
    const statusFor = async (authority?: Authority) => {
      const client = await authority?.issue({ commonName: 'kube-apiserver' }, 'clientAuth');
      return (await visit({ machine }, { port: 10250, path: '/healthz', client })).status;
    };
    async function startTrusting(authority: Authority, kubernetes: string) {
      node.writeNodeFiles(machine, { ...RELEASES.next, kubernetes });
      machine.writeFile(CA_FILE, authority.cert);
      configure({ authentication: { x509: { clientCAFile: CA_FILE } } });
      machine.openPorts.add(10250);
      await startStandalone();
    }

    it('admits only clients of its CA, and only through the firewall', async () => {
      const [own, namesake] = [await createAuthority('a'), await createAuthority('a')];
      await startTrusting(own, 'v1.34.3');
      assert.deepEqual([await statusFor(own), await statusFor(namesake), await statusFor()], [200, 401, 401]);
      machine.writeFile(CA_FILE, 'damaged');
      assert.equal(await statusFor(own), 200);
      machine.openPorts.clear();
      await assert.rejects(statusFor(own), { code: 'ECONNRESET' });
    });

    for (const [version, status] of [['v1.35.4', 401] as const, ['v1.36.0', 200] as const]) {
      it(`reloads its CA in ${version}, and answers ${status} under one with a new subject`, async () => {
        const [old, namesake, other] = [
          await createAuthority('a'),
          await createAuthority('a'),
          await createAuthority('b'),
        ];
        await startTrusting(old, version);
        machine.writeFile(CA_FILE, namesake.cert + other.cert);
        assert.deepEqual([await statusFor(old), await statusFor(namesake), await statusFor(other)], [401, 200, status]);
      });
    }
  });

  describe('its credential providers', () => {
    const PROGRAM = 'C:\\k\\bin\\ecr-credential-provider.exe';
    const flags = [
      '--image-credential-provider-bin-dir=C:\\k\\bin',
      '--image-credential-provider-config=C:\\k\\p.yaml',
    ];
    function provide(fields: object, program = PROGRAM) {
      const provider = {
        name: 'ecr-credential-provider',
        apiVersion: 'credentialprovider.kubelet.k8s.io/v1',
        matchImages: ['*.dkr.ecr.*.amazonaws.com'],
        defaultCacheDuration: '12h',
        ...fields,
      };
      const config = {
        apiVersion: 'kubelet.config.k8s.io/v1',
        kind: 'CredentialProviderConfig',
        providers: [provider],
      };
      machine.writeFile('C:\\k\\p.yaml', stringify(config));
      machine.writeFile(program, '');
    }

    it('are found without .exe, and match images label by label', async () => {
      provide({});
      await startStandalone(...flags);
      assert.equal(credentialProviderFor({ machine }, '1.dkr.ecr.us-east-1.amazonaws.com/app:1'), PROGRAM);
      assert.equal(credentialProviderFor({ machine }, '1.dkr.ecr.cn-north-1.amazonaws.com.cn/app:1'), undefined);
    });

    it('need a file that ends in .exe', () => {
      provide({}, PROGRAM.replace('.exe', ''));
      return assertEndsOnceRunning(/plugin binary executable .* did not exist/, ...flags);
    });

    it('need a cache duration', () => {
      provide({ defaultCacheDuration: undefined });
      return assertEndsOnceRunning(/failed to validate.*defaultCacheDuration/, ...flags);
    });
  });

  it('knows no flag that the real kubelet lacks', async () => {
    const { stdout } = await run(tool('kubelet'), ['--help']);
    const real = [...stdout.matchAll(/^ +(?:-\w, )?--([\w-]+)/gm)].map(([, name]) => name);
    assert.deepEqual(
      [...SWITCHES, ...VALUED].filter((name) => !real.includes(name)),
      [],
    );
  });

  it('knows no field that the real kubelet lacks', async () => {
    // The real program takes null for anything but a duration.
    const blanks = Object.entries(KubeletConfigSchema.shape).map(([name, type]) => [
      name,
      type.safeParse('1s').data ?? null,
    ]);
    const { apiVersion, kind } = node.WINDOWS_KUBELET_CONFIG;
    // The port is out of range, so that it ends as soon as it has read the file.
    const config = { ...Object.fromEntries(blanks), apiVersion, kind, port: -1, madeUp: true };
    machine.writeFile(node.KUBELET_CONFIG, JSON.stringify(config));
    const paths = {
      config: node.KUBELET_CONFIG,
      'root-dir': 'C:\\root',
      'cert-dir': 'C:\\pki',
      'lock-file': 'C:\\absent\\lock',
    };
    const flags = Object.entries(paths).map(([flag, path]) => `--${flag}=${machine.realPath(path)}`);
    const { stderr } = await run(tool('kubelet'), flags);
    const unknown = new Set([...stderr.matchAll(/unknown field \\?"(\w+)/g)].map(([, name]) => name));
    assert.deepEqual([...unknown], ['madeUp']);
  });
});
