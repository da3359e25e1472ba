import assert from 'node:assert/strict';
import { existsSync, readdirSync, rmSync, utimesSync } from 'node:fs';
import { programProxy, runningProgram } from '../../../lab/judges/observe.js';
import { parseContainerdConfig } from '../../../lab/programs/containerd-config.js';
import { pipes } from '../../../lab/programs/cri.js';
import { IMAGES } from '../../../lab/programs/images.js';
import { loadProgram } from '../../../lab/programs/index.js';
import { programFile } from '../../../lab/programs/program-file.js';
import { proxyFor } from '../../../lab/programs/proxy.js';
import { RELEASES } from '../../../lab/releases/releases.js';
import { eventually } from '../../support/eventually.js';
import { FakeMachine } from '../../support/fake-machine.js';
import * as node from '../../support/hand-made-node.js';

describe("the lab's stand-in programs", () => {
  let machine: FakeMachine;
  beforeEach(() => {
    machine = new FakeMachine();
    node.writeNodeFiles(machine, RELEASES.current);
  });
  afterEach(() => machine.dispose());

  it('run only from an intact file', () => {
    const file = programFile({ name: 'kubelet', version: 'v1.34.3' });
    assert.ok(loadProgram(file));
    for (const damaged of [file.subarray(0, -1), Buffer.from(file.toString()), Buffer.from('text'), Buffer.alloc(0)]) {
      assert.equal(loadProgram(damaged), undefined);
    }
  });

  it("choose a proxy by Go's rules, from the environment that they started with", async () => {
    const HTTPS_PROXY = 'http://proxy.invalid:3128';
    const exempt = {
      'a.test, b.test': ['b.test', 'x.a.test:8443'],
      '.a.test,*.b.test': ['x.a.test', 'x.b.test'],
      '10.0.0.0/8,192.0.2.1,a.test:6443': ['10.1.2.3', '192.0.2.1:1', 'a.test:6443'],
      '*': ['a.test'],
      '': ['127.0.0.1:6443', 'localhost'],
    };
    const proxied = {
      'a.test;b.test': ['a.test', 'b.test'],
      '.a.test,b.test': ['a.test', 'xb.test'],
      '10.0.0.0/8,a.test:6443': ['11.0.0.1', 'a.test'],
    };
    for (const [cases, expected] of [[exempt, undefined] as const, [proxied, HTTPS_PROXY] as const]) {
      for (const [no_proxy, hosts] of Object.entries(cases)) {
        for (const host of hosts) assert.equal(proxyFor({ HTTPS_PROXY, no_proxy }, `https://${host}`), expected, host);
      }
    }
    machine.env = { HTTPS_PROXY };
    await machine.startService(node.CONTAINERD, node.CONTAINERD_ARGS).started;
    machine.env = {};
    assert.equal(programProxy({ machine }, 'containerd', 'https://a.test'), HTTPS_PROXY);
    assert.equal(programProxy({ machine }, 'containerd', 'http://a.test'), undefined);
  });

  describe('kube-log-runner', () => {
    const refused = {
      'an unknown flag': ['-logfile=C:\\k\\log', ...node.KUBELET_ARGS],
      'a size that is not a quantity': ['-log-file-size=10MB', ...node.KUBELET_ARGS],
      'no program': [`-log-file=${node.KUBELET_LOG}`],
      'a missing program': ['C:\\k\\absent.exe'],
      'a log in a missing folder': ['-log-file=C:\\absent\\log', ...node.KUBELET_ARGS.slice(1)],
    };
    for (const [what, args] of Object.entries(refused)) {
      it(`refuses ${what}`, async () => {
        node.writeNodeFiles(machine, RELEASES.next);
        assert.equal(await machine.startService(node.LOG_RUNNER, args).started, false);
      });
    }

    it('has rotation flags only from 1.34', async () => {
      const args = ['--log-file-size', '100M', '-log-file-age=168h', '-flush-interval=5s', ...node.KUBELET_ARGS];
      assert.equal(await machine.startService(node.LOG_RUNNER, args).started, false);
      node.writeNodeFiles(machine, RELEASES.next);
      assert.equal(await machine.startService(node.LOG_RUNNER, args).started, true);
    });

    it('rotates a full log, and then removes only its own old backups', async () => {
      node.writeNodeFiles(machine, RELEASES.next);
      const ages = { 'kubelet-20200101-000000.log': 3, 'kubelet-20200102-000000.log': 1, 'kubelet-mine.log': 3 };
      for (const [name, hours] of Object.entries(ages)) {
        const when = new Date(Date.now() - hours * 3_600_000);
        machine.writeFile(`C:\\var\\log\\${name}`, '');
        utimesSync(machine.realPath(`C:\\var\\log\\${name}`), when, when);
      }
      const logs = () => readdirSync(machine.realPath('C:\\var\\log'));
      await machine.startService(node.LOG_RUNNER, ['-log-file-size=1Ki', '-log-file-age=1h30m', ...node.KUBELET_ARGS])
        .started;
      assert.equal(logs().length, 4);

      runningProgram({ machine }, 'kubelet').log('x'.repeat(1024));
      const [young, backup = '', ...others] = logs();
      assert.deepEqual([young, ...others], ['kubelet-20200102-000000.log', 'kubelet-mine.log', 'kubelet.log']);
      assert.match(backup, /^kubelet-\d{8}-\d{6}\.log$/);
      assert.match(node.readText(machine, `C:\\var\\log\\${backup}`), /Kubelet version.*x{1024}/s);
      assert.equal(node.readText(machine, node.KUBELET_LOG), '');
      assert.ok(machine.heldOpen.has(node.KUBELET_LOG));
    });

    it('leaves its child running when it is killed', async () => {
      const runner = machine.spawn(node.LOG_RUNNER, [node.CONTAINERD]);
      await eventually('containerd runs', () => machine.processes().length === 2);
      runner.kill();
      await runner.exited;
      assert.deepEqual(
        machine.processes().map(({ path }) => path),
        [node.CONTAINERD],
      );
    });
  });

  describe('containerd', () => {
    const start = (args = node.CONTAINERD_ARGS) => machine.startService(node.CONTAINERD, args);
    const sandbox = { id: 'a', images: [IMAGES.web], hostNetwork: true };
    async function startRuntime() {
      const service = start();
      assert.equal(await service.started, true);
      const cri = pipes(machine).get('containerd-containerd');
      assert.ok(cri);
      return { service, cri };
    }

    it('needs the Containers feature, and says so in its log', async () => {
      machine.features.clear();
      assert.equal(await start().started, false);
      assert.match(node.readText(machine, node.CONTAINERD_LOG), /Containers feature is not active/);
    });

    it('never answers the service manager without --run-service', async () => {
      const service = start(['--config', node.CONTAINERD_CONFIG]);
      await eventually('it listens', () => pipes(machine).size === 1);
      assert.equal(await Promise.race([service.started, Promise.resolve('pending')]), 'pending');
    });

    it('refuses an unknown flag and a missing configuration file', async () => {
      assert.equal(await start([...node.CONTAINERD_ARGS, '--debug']).started, false);
      assert.equal(await start(['--config=C:\\absent.toml', '--run-service']).started, false);
    });

    it('reads version 2 in every release, and version 3 only from 2.0', () => {
      const folders = { cniBinFolders: ['c:/opt/cni/bin'], cniConfFolder: 'c:/etc/cni/net.d' };
      const cri = { ...folders, runtimeType: 'io.containerd.runhcs.v1', runtimePath: '' };
      assert.deepEqual(parseContainerdConfig(node.TOML_V2, '1.7.29').cri, cri);
      assert.deepEqual(parseContainerdConfig(node.TOML_V2, '2.1.5').cri, cri);
      assert.deepEqual(parseContainerdConfig(node.TOML_V3, '2.1.5').cri, cri);
      assert.throws(() => parseContainerdConfig(node.TOML_V3, '1.7.29'), /does not support config version 3/);
    });

    it('refuses bad TOML and wrong types', () => {
      for (const text of ['version = 2\nroot = "C:\\k"', 'version = 2\nroot = 1', '', 'version = 2\n[plugins.cri]']) {
        assert.throws(() => parseContainerdConfig(text, '1.7.29'), /TOML/, text);
      }
    });

    it('falls back to its own CNI folders when they are set in the table of the other format', () => {
      const { cri } = parseContainerdConfig(node.TOML_V2.replace('version = 2', 'version = 3'), '2.1.5');
      assert.match(JSON.stringify(cri), /Program Files.*conf/);
    });

    it('runs without its CRI plugin when bin_dir and bin_dirs are both set', async () => {
      node.writeNodeFiles(machine, RELEASES.next);
      machine.writeFile(node.CONTAINERD_CONFIG, `${node.TOML_V3}bin_dir = 'c:/opt/cni/bin'`);
      assert.equal(await start().started, true);
      assert.equal(pipes(machine).size, 0);
      assert.match(node.readText(machine, node.CONTAINERD_LOG), /cannot be set at the same time/);
    });

    it('leaves shims running when it stops, and finds them again', async () => {
      const { service, cri } = await startRuntime();
      cri.run(sandbox);
      assert.equal(await service.stop(), 0);
      assert.deepEqual(
        machine.processes().map(({ path }) => path),
        [node.SHIM],
      );
      assert.deepEqual([...(await startRuntime()).cri.sandboxes().keys()], ['a']);
    });

    it('runs no pod without its shim', async () => {
      rmSync(machine.realPath(node.SHIM));
      const { cri } = await startRuntime();
      assert.throws(() => cri.run(sandbox), /binary not installed "containerd-shim-runhcs-v1.exe"/);
    });

    it('takes the shim from runtime_path', async () => {
      const shim = 'C:\\elsewhere\\shim.exe';
      const table = '[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runhcs-wcow-process]';
      machine.writeFile(shim, programFile({ name: 'containerd-shim-runhcs-v1', version: '1.7.29' }));
      machine.writeFile(node.CONTAINERD_CONFIG, `${node.TOML_V2}${table}\nruntime_path = '${shim}'`);
      const { cri } = await startRuntime();
      cri.run(sandbox);
      assert.equal(cri.sandboxes().get('a')?.path, shim);
    });

    it('leases addresses once the CNI pod has run, and keeps the lease of a killed shim', async () => {
      const { cri } = await startRuntime();
      const pod = (id: string) => ({ ...sandbox, id, hostNetwork: false });
      const leased = (address: string) =>
        existsSync(machine.realPath(`C:\\var\\lib\\cni\\networks\\Calico\\${address}`));
      assert.throws(() => cri.run(pod('early')), /cni plugin not initialized/);

      cri.run({ ...sandbox, images: [IMAGES.cni] });
      await eventually('the HNS network exists', () => machine.hnsNetworks().length === 1);
      cri.run(pod('ended'));
      cri.run(pod('killed'));
      cri.remove('ended');
      cri.sandboxes().get('killed')?.kill();
      assert.deepEqual([leased('10.244.1.2'), leased('10.244.1.3')], [false, true]);
    });

    it('gives no pod a network when the plugins are not in its folder', async () => {
      machine.writeFile(node.CONTAINERD_CONFIG, node.TOML_V2.replace('c:/opt/cni/bin', 'c:/k/cni'));
      const { cri } = await startRuntime();
      cri.run({ ...sandbox, images: [IMAGES.cni] });
      await eventually('the configuration loads', () => cri.network.ready());
      assert.throws(() => cri.run({ ...sandbox, id: 'b', hostNetwork: false }), /failed to find plugin "calico"/);
    });
  });
});
