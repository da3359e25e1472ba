import assert from 'node:assert/strict';
import fs from 'node:fs';
import { desiredHost } from '../../../model/desired-state/desired.js';
import { PATHS } from '../../../model/desired-state/paths.js';
import { driveContents } from '../../support/engine.js';
import { desiredConfig } from '../../support/fixtures.js';
import { AGENT, changesOf, plan, RUNTIME, type WindowsHosts } from '../../support/windows-host.js';

export function removalTests({ start }: WindowsHosts) {
  const PROFILES = {
    'cmd.exe, English and Defender running': {},
    'PowerShell as the shell, German and Defender disabled': {
      defaultShell: 'powershell',
      language: 'de',
      defender: 'disabled',
    },
    'scripts forbidden by Group Policy, and no Defender': { machinePolicy: 'Restricted', defender: 'absent' },
  };
  for (const [name, profile] of Object.entries(PROFILES)) {
    it(`installs, finds nothing to change, and removes without a trace, with ${name}`, async () => {
      const { host, windows, install, service, lines } = await start(profile);
      const before = driveContents(host);
      await install();
      assert.equal(service('agent')?.state, 'Running');
      assert.equal(service('agent')?.commandLine, `"${AGENT}" --a="b c"`);
      assert.deepEqual(host.defenderExclusions(), host.profile.defender === 'running' ? [RUNTIME] : []);
      assert.deepEqual(await changesOf(windows), []);

      await windows.removeFilesAndNetworks();
      assert.deepEqual(driveContents(host), before);
      assert.deepEqual([service('agent'), service('runtime'), ...host.defenderExclusions()], [undefined, undefined]);
      assert.ok(!host.firewallRules().some((rule) => rule.name === 'Casement-test'));
      assert.deepEqual(await lines('"$(Get-ExecutionPolicy -Scope LocalMachine)"'), ['Restricted']);
    });
  }

  it('leaves a manifest of a later format alone', async () => {
    const { windows, install, write, read, service } = await start();
    await install();
    const path = 'C:\\k\\casement\\manifest.json';
    write(path, JSON.stringify({ ...JSON.parse(read(path).toString()), formatVersion: 2 }));
    await assert.rejects(windows.removeFilesAndNetworks(), { reason: 'ManifestTooNew', message: /Upgrade Casement/ });
    assert.equal(service('agent')?.state, 'Running');
  });

  it('reports what it could not delete, resumes, and follows no link out of its folders', async () => {
    const { host, windows, install, write, read, exists } = await start();
    write('C:\\volume\\data.txt', 'data');
    await install();
    fs.symlinkSync('../../volume', `${host.machine.realPath('C:\\var\\pods')}/mount`);
    write('C:\\var\\pods\\busy.exe', 'daemon');
    const busy = host.machine.spawn('C:\\var\\pods\\busy.exe', []);
    await assert.rejects(windows.removeFilesAndNetworks(), { reason: 'Leftovers', message: /C:\\var\\pods/ });

    busy.kill();
    await windows.removeFilesAndNetworks();
    await windows.removeFilesAndNetworks();
    assert.deepEqual([exists('C:\\k'), exists('C:\\var')], [false, false]);
    assert.equal(read('C:\\volume\\data.txt').toString(), 'data');
  });

  describe("in a node's folders", () => {
    const NET_D = 'C:\\etc\\cni\\net.d';
    const CNI_CONFIG = JSON.stringify({
      name: 'Calico',
      plugins: [
        {
          type: 'calico',
          ipam: { type: 'calico-ipam' },
          kubernetes: { kubeconfig: 'c:/etc/cni/net.d/calico-kubeconfig' },
        },
      ],
    });
    const CNI_FILES = [
      `${NET_D}\\10-calico.conflist`,
      `${NET_D}\\calico-kubeconfig`,
      'C:\\opt\\cni\\bin\\calico.exe',
      'C:\\opt\\cni\\bin\\calico-ipam.exe',
    ];
    const UID = '0f8b6c1e-5d0a-4c57-9a4e-3b1f2c6d7e80';
    const NODES_FILES = [
      `C:\\var\\lib\\kubelet\\pods\\${UID}\\etc-hosts`,
      'C:\\var\\lib\\kubelet\\plugins_registry\\csi-reg.sock',
      'C:\\var\\lib\\kubelet\\cpu_manager_state',
      'C:\\var\\lib\\kubelet\\pki\\kubelet-client-current.pem',
      'C:\\var\\lib\\cni\\networks\\Calico\\10.244.0.5',
      'C:\\var\\lib\\cni\\results\\Calico-1-eth0',
      'C:\\ProgramData\\containerd\\state\\io.containerd.runtime.v2.task\\k8s.io\\1\\config.json',
      `C:\\var\\log\\pods\\shop_cart-0_${UID}\\cart\\0.log`,
      `C:\\var\\log\\containers\\cart-0_shop_cart-${'3f'.repeat(32)}.log`,
      'C:\\var\\log\\kubelet\\kubelet.log',
      'C:\\var\\log\\kubelet\\kubelet-20260301-101500.log',
    ];

    /** Joins with the folders of a real node. The CNI's DaemonSet writes its files before the node is verified. */
    async function join(cniFiles: string[]) {
      const machine = await start();
      const { target, files } = plan();
      const { resources } = desiredHost(desiredConfig(), { nodeName: 'win-1', nodeIP: '127.0.0.1' });
      const folders = resources.filter((resource) => resource.kind === 'directory');
      const node = { ...target, resources: [...folders, ...target.resources] };
      await machine.windows.stage(node, files);
      await machine.windows.apply(node);
      for (const file of cniFiles) machine.write(file, file.endsWith('.conflist') ? CNI_CONFIG : 'x');
      await machine.windows.commit(node);
      return { ...machine, node };
    }

    it('leaves the programs and configurations that the owner adds to the CNI folders after the join', async () => {
      const unused = 'C:\\opt\\cni\\bin\\win-bridge.exe';
      const { windows, write, exists, node } = await join([...CNI_FILES, unused]);
      const owners = [
        'C:\\opt\\cni\\bin\\nat.exe',
        ...['0-nat.conf', 'notes.json', 'my-kubeconfig'].map((name) => `${NET_D}\\${name}`),
      ];
      for (const file of owners) write(file, '{"type": "nat"}');
      await windows.commit({ ...node, fingerprint: 'upgraded' });
      await windows.removeFilesAndNetworks();
      assert.deepEqual([...owners, ...CNI_FILES, unused].filter(exists), owners);
    });

    it('deletes only the CNI configuration in use, and what it names, on a host that 0.1 joined', async () => {
      const { windows, write, read, exists } = await join(CNI_FILES);
      write(PATHS.manifest, JSON.stringify({ ...JSON.parse(read(PATHS.manifest).toString()), cniFiles: undefined }));
      const owners = ['C:\\opt\\cni\\bin\\nat.exe', `${NET_D}\\20-nat.conf`, `${NET_D}\\kubeconfig`];
      for (const file of owners) write(file, '{"type": "nat"}');
      await windows.removeFilesAndNetworks();
      assert.deepEqual([...owners, ...CNI_FILES].filter(exists), owners);
    });

    it("deletes the kubelet's and containerd's state and logs, and leaves the owner's files beside them", async () => {
      const { windows, write, exists } = await join([]);
      const owners = [
        'C:\\var\\lib\\kubelet\\config.json',
        'C:\\var\\lib\\kubelet\\pki\\company-ca.crt',
        'C:\\var\\lib\\cni\\notes.txt',
        'C:\\ProgramData\\containerd\\state\\notes.txt',
        'C:\\var\\log\\pods\\saved_for_support\\0.log',
        'C:\\var\\log\\containers\\saved_for_support.log',
        'C:\\var\\log\\kubelet\\kubelet - Copy.log',
        'C:\\var\\log\\containerd\\containerd.log.bak',
      ];
      for (const file of [...owners, ...NODES_FILES]) write(file, 'x');
      await windows.removeFilesAndNetworks();
      assert.deepEqual([...owners, ...NODES_FILES].filter(exists), owners);
    });
  });

  it('removes cleanly when a retry runs beside the first call', async () => {
    const { windows, connect, install, exists } = await start();
    await install();
    const calls = [windows, await connect(), await connect()].map((each) => each.removeFilesAndNetworks());
    for (const call of await Promise.allSettled(calls))
      assert.ok(call.status === 'fulfilled' || call.reason.retryable, call['reason']);
    await windows.removeFilesAndNetworks();
    assert.ok(!exists('C:\\k'));
  });

  it('removes its services alone on request', async () => {
    const { windows, install, service, exists } = await start();
    await install();
    await windows.removeServices();
    assert.deepEqual([service('agent'), service('runtime'), exists(AGENT)], [undefined, undefined, true]);
  });
}
