import assert from 'node:assert/strict';
import fs from 'node:fs';
import { readPrivateKey } from '../../clients/ssh/private-key.js';
import { AuthError } from '../../clients/ssh/errors.js';
import { payloadOf, WindowsHost } from '../../clients/windows/host.js';
import { sha256 } from '../../model/hash.js';
import { planChanges } from '../../model/plan.js';
import { directory, type Target } from '../../model/resources.js';
import { driveContents, eventsOf, MINUTES } from '../support/engine.js';
import { eventually, generateKey, KEY, useHosts } from '../support/lab-host.js';

const LOCKED_DOWN = /D:PA?I?\(A;OICI;FA;;;SY\)\(A;OICI;FA;;;BA\)$/;
const RUNTIME = 'C:\\k\\runtime.exe';
const AGENT = 'C:\\k\\bin dir\\agent.exe';
const CONFIG = 'C:\\k\\agent.conf';

/** Two services, one depending on the other. `daemon` and `wrapper` are programs that the simulated host knows. */
function plan({ runtime = 'daemon', config = 'one\ntwo\n', flag = '--a="b c"' } = {}) {
  const files = [
    { ...payloadOf(RUNTIME, Buffer.from(runtime)), text: false, restarts: ['runtime'] },
    { ...payloadOf(AGENT, Buffer.from('daemon')), text: false, restarts: ['agent'] },
    { ...payloadOf(CONFIG, Buffer.from(config)), text: true, restarts: ['agent'] },
  ];
  const service = { kind: 'service' as const, description: 'Casement managed', leftovers: [], logFile: 'C:\\k\\log' };
  const target: Target = {
    fingerprint: sha256(runtime + config + flag),
    release: 'test',
    kubernetesVersion: 'v1.34.3',
    resources: [
      directory('C:\\k', { protect: true }),
      directory('C:\\k\\bin dir'),
      directory('C:\\var'),
      directory('C:\\var\\pods', { sweep: ['*'] }),
      ...files.map(({ name, sha256, text, restarts }) => ({
        kind: 'file' as const,
        name,
        sha256,
        source: sha256,
        text,
        restarts,
      })),
      { kind: 'firewallRule', name: 'Casement-test', port: 10250 },
      { kind: 'defenderExclusion', name: RUNTIME },
      { ...service, name: 'runtime', commandLine: `${RUNTIME} "${AGENT}"`, dependsOn: [], programs: [RUNTIME] },
      { ...service, name: 'agent', commandLine: `"${AGENT}" ${flag}`, dependsOn: ['runtime'], programs: [AGENT] },
    ],
  };
  return { target, files };
}

describe('the host layer, against a simulated Windows', function () {
  this.timeout(3 * MINUTES);
  const startHost = useHosts();
  const key = readPrivateKey(Buffer.from(KEY.private));
  const open: WindowsHost[] = [];
  afterEach(() => open.splice(0).forEach((windows) => windows.close()));

  async function start(profile = {}, username?: string) {
    const machine = await startHost(profile, username);
    const { address, port } = machine.host;
    const target = { address, port, username: machine.host.username, key };
    const first = await WindowsHost.connect(target);
    open.push(first);
    const identity = {
      hostId: (await first.facts()).machineId,
      cluster: { id: 'uid', name: 'test' },
      nodeName: 'win-1',
    };
    const connect = async (options = {}) => {
      const windows = await WindowsHost.connect(target, { identity, ...options });
      open.push(windows);
      return windows;
    };
    const windows = await connect();
    const install = async (wanted = plan(), on = windows) => {
      await on.stage(wanted.target, wanted.files);
      await on.apply(wanted.target);
      await on.commit(wanted.target);
    };
    return { ...machine, target, identity, windows, connect, install };
  }

  const changesOf = async (windows: WindowsHost, { target } = plan()) =>
    planChanges(target, await windows.inspect()).map(({ summary }) => summary);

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

  it('replaces a folder with exactly the given files, and refuses names outside it', async () => {
    const { host, windows, write, read } = await start();
    write('C:\\certs\\old\\a.pem', 'old');
    write('C:\\certs\\b.pem', 'old');
    await windows.replaceDirectory('C:\\certs\\', { 'b.pem': Buffer.from('new'), 'sub/c.pem': Buffer.alloc(0) });
    assert.deepEqual(Object.keys(driveContents({ drive: host.machine.realPath('C:\\certs') })), [
      'b.pem',
      'sub',
      'sub/c.pem',
    ]);
    assert.equal(read('C:\\certs\\b.pem').toString(), 'new');
    await assert.rejects(windows.replaceDirectory('C:\\certs', { '..\\x': Buffer.alloc(1) }), {
      reason: 'InvalidRequest',
    });
    await assert.rejects(windows.replaceDirectory('C:\\k', {}), { reason: 'InvalidRequest' });
  });

  it('replaces a file that is there but wrong, and does not send one that is right', async () => {
    const { host, windows, write, read } = await start();
    write('C:\\k\\right.exe', 'right');
    write('C:\\k\\wrong.exe', 'trunc');
    await windows.ensureFile(payloadOf('C:\\k\\right.exe', Buffer.from('right')));
    await windows.ensureFile(payloadOf('C:\\k\\wrong.exe', Buffer.from('truncated no more')));
    assert.equal(read('C:\\k\\wrong.exe').toString(), 'truncated no more');
    assert.deepEqual(
      host
        .uploads()
        .map(({ bytes }) => bytes)
        .filter((bytes) => bytes < 100),
      [17],
    );
  });

  it('never puts a file in place that arrived damaged', async () => {
    const { windows, exists } = await start();
    const damaged = { ...payloadOf('C:\\k\\a.exe', Buffer.from('sent')), sha256: sha256('promised') };
    await assert.rejects(windows.ensureFile(damaged), { reason: 'TransferFailed' });
    assert.ok(!exists('C:\\k\\a.exe'));
  });

  it('takes CRLF for no drift, and repairs an empty file once', async () => {
    const { host, windows, install, write, read } = await start();
    await install();
    write(CONFIG, 'one\r\ntwo\r\n');
    const [before, since] = [driveContents(host), Date.now()];
    assert.deepEqual(await changesOf(windows), []);
    assert.deepEqual((await windows.apply(plan().target)).started, []);
    assert.deepEqual([driveContents(host), eventsOf(host, 'service', since)], [before, []]);

    write(CONFIG, '');
    assert.deepEqual(await changesOf(windows), [`replace ${CONFIG}`]);
    assert.deepEqual((await windows.apply(plan().target)).started, ['agent']);
    assert.equal(read(CONFIG).toString(), 'one\ntwo\n');
    assert.deepEqual(await changesOf(windows), []);
  });

  it('locks folders down before anything is uploaded, and tightens them again', async () => {
    const { host, windows, install } = await start();
    await install();
    for (const { path, folderAcl } of host.uploads()) assert.doesNotMatch(folderAcl, /;(BU|AU|WD|CO)\)/, path);
    assert.match(host.aclOf('C:\\k'), LOCKED_DOWN);
    assert.doesNotMatch(host.aclOf(AGENT), /;(BU|AU)\)/);

    host.setAcl('C:\\k', 'O:BAG:SYD:P(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)(A;OICI;FA;;;BU)');
    assert.deepEqual(await changesOf(windows), ['tighten the ACL of C:\\k']);
    await install();
    assert.match(host.aclOf('C:\\k'), LOCKED_DOWN);
  });

  it('stops dependants first, waits for each state and process, and only then replaces a program', async () => {
    const timings = { serviceStopMs: 700, serviceStartMs: 300, processLingerMs: 1200 };
    const { host, install, read } = await start({ timings });
    await install();
    const since = Date.now();
    await install(plan({ runtime: 'wrapper', flag: '--new' }));
    const order = eventsOf(host, 'service', since).map(({ name, state }) => `${name} ${state}`);
    const steps = (name, ...states) => states.map((state) => `${name} ${state}`);
    assert.deepEqual(order, [
      ...['agent', 'runtime'].flatMap((name) => steps(name, 'Stop Pending', 'Stopped')),
      ...['runtime', 'agent'].flatMap((name) => steps(name, 'Start Pending', 'Running')),
    ]);
    assert.equal(read(RUNTIME).toString(), 'wrapper');
  });

  it('ends a process that never lets go of its file', async () => {
    const { host, install, read } = await start();
    await install();
    const stray = host.machine.spawn(RUNTIME, []);
    await install(plan({ runtime: 'wrapper' }));
    assert.ok(!host.machine.processes().some(({ pid }) => pid === stray.pid));
    assert.equal(read(RUNTIME).toString(), 'wrapper');
  });

  it('waits out a pending deletion before it creates a service again', async () => {
    const { install, run, service } = await start({ timings: { deleteLingerMs: 2500 } });
    await install();
    await run('sc.exe stop agent');
    await run('sc.exe delete agent');
    assert.equal(service('agent')?.markedForDeletion, true);
    await install();
    assert.deepEqual([service('agent')?.state, service('agent')?.markedForDeletion], ['Running', false]);
  });

  it("starts an owner's service again that had to stop with ours", async () => {
    const { host, install, service, write } = await start();
    await install();
    write('C:\\owner.exe', 'daemon');
    host.createService({ name: 'monitor', commandLine: 'C:\\owner.exe', dependencies: ['agent'] });
    await host.startService('monitor');
    await install(plan({ flag: '--new' }));
    await eventually(() => service('monitor')?.state === 'Running');
  });

  it('installs a feature with no console, and restarts exactly once although the reply is lost', async () => {
    const { host, windows, connect } = await start({ timings: { shutdownMs: 1500 } });
    const { restartNeeded, boot } = await windows.enableFeatures(['Containers']);
    assert.equal(restartNeeded, true);
    const since = Date.now();
    host.dropNextReply();
    await assert.rejects(windows.requestReboot(boot), { reason: 'ConnectionLost' });
    await (await connect()).requestReboot(boot).catch(() => undefined);
    await eventually(() => host.machine.hasFeature('Containers'));
    await host.powerOn();
    const after = await connect();
    await after.requestReboot(boot);
    assert.equal((await after.enableFeatures(['Containers'])).restartNeeded, false);
    assert.equal(eventsOf(host, 'boot', since).length, 1);
  });

  for (const [name, timings] of Object.entries({ slow: { shutdownMs: 3000 }, instant: { shutdownMs: 0, bootMs: 0 } })) {
    it(`returns from a restart only on a new boot time, also when it is ${name}`, async () => {
      const { host, windows } = await start({ timings });
      const since = Date.now();
      await windows.rebootAndReconnect(MINUTES);
      assert.equal(eventsOf(host, 'boot', since).length, 1);
      assert.equal(await windows.hostname(), 'Win-1');
    });
  }

  it('keeps a retry from overlapping a command that outlived its connection', async () => {
    const { host, windows, connect, install } = await start({ timings: { serviceStopMs: 1500 } });
    await install();
    const next = plan({ flag: '--new' });
    await windows.stage(next.target, next.files);
    const since = Date.now();
    const cut = assert.rejects(windows.apply(next.target), { reason: 'ConnectionLost', transient: true });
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

  it('leaves a manifest of a later format alone', async () => {
    const { windows, install, write, read, service } = await start();
    await install();
    const path = 'C:\\k\\casement\\manifest.json';
    write(path, JSON.stringify({ ...JSON.parse(read(path).toString()), formatVersion: 2 }));
    await assert.rejects(windows.removeFilesAndNetworks(), { reason: 'ManifestTooNew', message: /Upgrade Casement/ });
    assert.equal(service('agent')?.state, 'Running');
  });

  it('replaces its own module when that is damaged, and never runs it', async () => {
    const { host, connect, install, exists } = await start();
    await install();
    const store = host.machine.realPath('C:\\k\\casement\\store');
    for (const name of fs.readdirSync(store)) fs.writeFileSync(`${store}/${name}`, 'New-Item C:\\evaluated');
    assert.deepEqual(await changesOf(await connect()), []);
    assert.ok(!exists('C:\\evaluated'));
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
      assert.ok(call.status === 'fulfilled' || call.reason.transient, call['reason']);
    await windows.removeFilesAndNetworks();
    assert.ok(!exists('C:\\k'));
  });

  it('finds a service of another version by its description, and removes it in an upgrade', async () => {
    const { host, windows, install, service } = await start();
    await install();
    host.createService({ name: 'older', commandLine: `"${AGENT}"`, description: 'Casement managed helper' });
    await host.startService('older');
    assert.deepEqual(await changesOf(windows), ['remove service:older']);
    await install();
    assert.deepEqual([service('older'), service('agent')?.state], [undefined, 'Running']);
  });

  it('removes its services alone on request', async () => {
    const { windows, install, service, exists } = await start();
    await install();
    await windows.removeServices();
    assert.deepEqual([service('agent'), service('runtime'), exists(AGENT)], [undefined, undefined, true]);
  });

  it('gives a refused key its own error, and shows no key to a host with the wrong host key', async () => {
    const { host, target } = await start();
    const stranger = readPrivateKey(Buffer.from(generateKey().private));
    const refusal = await WindowsHost.connect({ ...target, key: stranger }).catch((error: unknown) => error);
    assert.ok(refusal instanceof AuthError);
    for (const part of [stranger.fingerprint, 'user Administrator', 'administrators_authorized_keys']) {
      assert.ok(refusal.message.includes(part), refusal.message);
    }
    const pinned = { ...target, key: stranger, hostKey: host.hostKey };
    await host.newHostKey();
    await assert.rejects(WindowsHost.connect(pinned), { reason: 'HostKeyMismatch', message: /casement repin/ });
    open.splice(0).forEach((windows) => windows.close());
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
});
