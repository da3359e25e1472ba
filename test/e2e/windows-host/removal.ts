import assert from 'node:assert/strict';
import fs from 'node:fs';
import { driveContents } from '../../support/engine.js';
import { AGENT, changesOf, RUNTIME, type WindowsHosts } from '../../support/windows-host.js';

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
