import assert from 'node:assert/strict';
import { stringify } from 'yaml';
import { LINUX_KUBELET_CONFIG } from '../../lab/cluster/kubeadm.js';
import { kubeconfigText } from '../../lab/cluster/kubeconfig.js';
import { tool } from '../../lab/paths.js';
import { KubeletConfigSchema } from '../../lab/programs/kubelet/config.js';
import { SWITCHES, VALUED } from '../../lab/programs/kubelet/options.js';
import { RELEASES } from '../../lab/releases.js';
import { run } from '../support/commands.js';
import { eventually } from '../support/eventually.js';
import { FakeMachine } from '../support/fake-machine.js';
import * as node from '../support/hand-made-node.js';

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
