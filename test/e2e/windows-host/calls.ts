import assert from 'node:assert/strict';
import fs from 'node:fs';
import { AuthError } from '../../../clients/ssh/errors.js';
import { readPrivateKey } from '../../../clients/ssh/private-key.js';
import { WindowsHost } from '../../../clients/windows/host.js';
import { newSshKey } from '../../../lab/host/ssh-key.js';
import { sha256 } from '../../../model/util/hash.js';
import { eventsOf } from '../../support/engine.js';
import { eventually } from '../../support/lab-host.js';
import { changesOf, plan, type WindowsHosts } from '../../support/windows-host.js';

export function callsTests({ start, closeAll }: WindowsHosts) {
  for (const defaultShell of ['cmd', 'powershell']) {
    it(`gives a program its arguments byte for byte, and its own exit code back, under ${defaultShell}`, async () => {
      const { windows, write, read, exists } = await start({ defaultShell });
      write('C:\\records.exe', 'records');
      write('C:\\exits.exe', 'exits');
      const args = [
        'C:\\k\\',
        'a "b" c\\',
        '',
        "'; New-Item C:\\evaluated; '",
        '$(New-Item C:\\evaluated)',
        '%PATH% & ^ |',
        'ü’漢',
      ];
      assert.equal((await windows.run('C:\\records.exe', args)).exitCode, 0);
      assert.deepEqual(JSON.parse(read('C:\\args.json').toString()), args);
      assert.ok(!exists('C:\\evaluated'));
      assert.equal((await windows.run('sc.exe', ['query', 'absent'])).exitCode, 1060);
    });
  }

  it('keeps every command line short, whatever is sent', async () => {
    const { host, windows, read, write, install } = await start();
    const content = Buffer.alloc(300_000, 'ü\r\n');
    await windows.ensureContent("C:\\data\\it's [1] $big.bin", content);
    assert.deepEqual(read("C:\\data\\it's [1] $big.bin"), content);
    write('C:\\records.exe', 'records');
    for (const length of [1, 150, 20_000]) await windows.run('C:\\records.exe', ['x'.repeat(length)]);
    await install();
    assert.ok(Math.max(...eventsOf(host, 'exec').map(({ command }) => command.length)) < 7000);
  });

  it('tells its address, its full name, and whether a file is there with a given hash', async () => {
    const { host, windows, write } = await start({ hostname: 'WIN-A', dnsSuffix: 'corp.example' }, 'CORP\\admin');
    write('C:\\notes.txt', 'notes');
    assert.equal(windows.address, host.address);
    assert.equal(await windows.hostname(), 'WIN-A.corp.example');
    assert.equal(await windows.fileExists('C:\\NOTES.txt'), true);
    assert.equal(await windows.fileExists('C:\\notes.txt', sha256('notes')), true);
    assert.equal(await windows.fileExists('C:\\notes.txt', sha256('other')), false);
    assert.equal(await windows.fileExists('C:\\absent\\notes.txt'), false);
  });

  it('keeps a retry from overlapping a command that outlived its connection', async () => {
    const { host, windows, connect, install } = await start({ timings: { serviceStopMs: 1500 } });
    await install();
    const next = plan({ flag: '--new' });
    await windows.stage(next.target, next.files);
    const since = Date.now();
    const cut = assert.rejects(windows.apply(next.target), { reason: 'ConnectionLost', retryable: true });
    await eventually(() => eventsOf(host, 'service', since).length > 0);
    host.dropConnections();
    await cut;
    const { started, starts } = await (await connect()).apply(next.target);
    assert.deepEqual([started, starts.map(({ name, at }) => [name, at >= since])], [[], [['agent', true]]]);
    assert.equal(eventsOf(host, 'service', since).length, 4);
  });

  it('changes nothing on another machine than the one that it means', async () => {
    const { connect, identity, exists } = await start();
    const mistaken = await connect({ identity: { ...identity, hostId: 'another' } });
    await assert.rejects(mistaken.ensureContent('C:\\a.txt', Buffer.from('a')), { reason: 'WrongHost' });
    assert.ok(!exists('C:\\a.txt'));
  });

  it('replaces its own module when that is damaged, and never runs it', async () => {
    const { host, connect, install, exists } = await start();
    await install();
    const store = host.machine.realPath('C:\\k\\casement\\store');
    for (const name of fs.readdirSync(store)) fs.writeFileSync(`${store}/${name}`, 'New-Item C:\\evaluated');
    assert.deepEqual(await changesOf(await connect()), []);
    assert.ok(!exists('C:\\evaluated'));
  });

  it('gives a refused key its own error, and shows no key to a host with the wrong host key', async () => {
    const { host, target } = await start();
    const stranger = readPrivateKey(Buffer.from(newSshKey().privateKey));
    const failure = await WindowsHost.connect({ ...target, key: stranger }).catch((error: unknown) => error);
    assert.ok(failure instanceof AuthError);
    for (const part of [stranger.fingerprint, 'user Administrator', 'administrators_authorized_keys']) {
      assert.ok(failure.message.includes(part), failure.message);
    }
    const pinned = { ...target, key: stranger, hostKey: host.hostKey };
    await host.newHostKey();
    await assert.rejects(WindowsHost.connect(pinned), { reason: 'HostKeyMismatch', message: /casement repin/ });
    closeAll();
    await eventually(() => host.openConnections() === 0);
  });

  it('cuts a call short when it is cancelled', async () => {
    const { host, connect } = await start();
    const cancel = new AbortController();
    const windows = await connect({ signal: cancel.signal });
    host.onExec(() => {
      cancel.abort(new Error('cancelled'));
    });
    await assert.rejects(windows.facts(), /cancelled/);
  });
}
