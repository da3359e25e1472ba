import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { newSshKey } from '../../../lab/host/ssh-key.js';
import { tool } from '../../../lab/paths.js';
import { connect, encoded, eventually, exec, KEY, useHosts } from '../../support/lab-host.js';

const NO_SUCH_FILE = 2;
const FAILURE = 4;

async function openSftp(host) {
  const client = await connect(host);
  const sftp = await promisify(client.sftp.bind(client))();
  return (method: string, ...args) => promisify(sftp[method].bind(sftp))(...args);
}

describe('a simulated host', () => {
  const start = useHosts();

  describe('sshd', () => {
    it('takes only a listed key, for its user in any letter case', async () => {
      const { host } = await start({}, 'EXAMPLE\\Admin');
      const other = newSshKey();
      await connect(host, { username: 'example\\admin' });
      for (const login of [
        { username: 'guest' },
        { privateKey: other.privateKey },
        { privateKey: undefined, password: 'x' },
      ]) {
        await assert.rejects(connect(host, login), { level: 'client-authentication' });
      }
      host.setAuthorizedKeys([other.publicKey]);
      await connect(host, { privateKey: other.privateKey });
      await assert.rejects(connect(host), { level: 'client-authentication' });
    });

    it('presents its host key, and another once rebuilt', async () => {
      const { host } = await start();
      const presented = async () => {
        let seen;
        await connect(host, { hostVerifier: (key) => Boolean((seen = `ssh-ed25519 ${key.toString('base64')}`)) });
        return seen;
      };
      const first = await presented();
      assert.equal(first, host.hostKey);
      await host.newHostKey();
      assert.notEqual(host.hostKey, first);
      assert.equal(await presented(), host.hostKey);
    });

    it('allows ten sessions on a connection at once, and any number in turn', async () => {
      const { host } = await start();
      const client = await connect(host);
      const gate = new AbortController();
      const unhook = host.onExec(() => once(gate.signal, 'abort').then(() => undefined));
      const held = Array.from({ length: 10 }, () => exec(client, 'echo held'));
      await assert.rejects(exec(client, 'echo eleventh'), /Channel open failure/);
      await eventually(() => fs.readFileSync(host.log, 'utf8').split('held').length > 10);
      unhook();
      gate.abort();
      await Promise.all(held);
      for (let turn = 0; turn < 12; turn++) assert.equal((await exec(client, 'echo again')).stdout, 'again\r\n');
      client.end();
      await eventually(() => host.openConnections() === 0);
    });

    it('delivers long output whole', async () => {
      const { run } = await start();
      assert.equal((await run(encoded("'x' * 5000000"))).stdout.length, 5_000_002);
    });

    it('lets a command outlive its connection, but not the power', async () => {
      const { host, run, exists, write } = await start();
      const waiter = (name) =>
        encoded(`ni C:\\${name}.began; while (!(Test-Path C:\\${name}.go)) { sleep -m 10 }; ni C:\\${name}.done`);
      const dropped = run(waiter('a'));
      await eventually(() => exists('C:\\a.began'));
      host.dropConnections();
      assert.equal((await dropped).code, undefined);
      write('C:\\a.go', '');
      await eventually(() => exists('C:\\a.done'));

      const killed = run(waiter('b'));
      await eventually(() => exists('C:\\b.began'));
      await host.powerOff();
      write('C:\\b.go', '');
      await killed;
      await assert.rejects(connect(host), { code: 'ECONNREFUSED' });
      await host.powerOn();
      assert.equal((await run(encoded('Test-Path C:\\b.done'))).stdout, 'False\r\n');
    });

    it('can lose the reply to one chosen command', async () => {
      const { host, run, exists } = await start();
      host.dropNextReply((_command, script) => script.includes('C:\\made'));
      assert.equal((await run('echo other')).code, 0);
      assert.deepEqual(await run(encoded('New-Item C:\\made')), { code: undefined, stdout: '', stderr: '' });
      assert.ok(exists('C:\\made'));
      assert.equal((await run(encoded('Test-Path C:\\made'))).stdout, 'True\r\n');
    });

    it('answers on a further address, which must be loopback', async () => {
      const { host } = await start();
      await host.listenOn('127.0.9.2');
      await host.reboot();
      assert.equal((await exec(await connect(host, { host: '127.0.9.2' }), 'hostname')).stdout, 'Win-1\r\n');
      await assert.rejects(host.listenOn('not-an-address'), /not a loopback address/);
    });
  });

  describe('default shell', () => {
    it('as cmd.exe keeps exit codes, and limits the line', async () => {
      const { run } = await start();
      assert.equal((await run('sc.exe query absent')).code, 1060);
      assert.equal((await run(encoded('exit 7'))).code, 7);
      assert.equal((await run(`echo ${'x'.repeat(8100)}`)).code, 0);
      assert.deepEqual(await run(`echo ${'x'.repeat(8168)}`), {
        code: 1,
        stdout: '',
        stderr: 'The command line is too long.\r\n',
      });
    });

    it('as cmd.exe expands variables and acts on operators outside quotes', async () => {
      const { run } = await start();
      assert.equal((await run('echo %computername%& echo "a&b" c^&d')).stdout, 'WIN-1\r\n"a&b" c&d\r\n');
      assert.equal((await run('absent.exe && echo no || exit 9')).code, 9);
    });

    it('as PowerShell turns every failure into 1', async () => {
      const { run } = await start({ defaultShell: 'powershell' });
      assert.equal((await run('sc.exe query absent')).code, 1);
      assert.deepEqual(await run(encoded("'said'; exit 7")), { code: 1, stdout: 'said\r\n', stderr: '' });
      assert.deepEqual(await run(encoded("'said'")), { code: 0, stdout: 'said\r\n', stderr: '' });
      assert.equal((await run('$env:SystemRoot')).stdout, 'C:\\Windows\r\n');
    });

    it('takes its children with it', async () => {
      const { host, lines, write } = await start();
      write('C:\\daemon.exe', 'daemon');
      assert.deepEqual(await lines('(Start-Process C:\\daemon.exe -PassThru).HasExited'), ['False']);
      assert.deepEqual(host.machine.processes(), []);
    });
  });

  describe('SFTP', () => {
    it('uploads in parallel chunks, and records the folder’s ACL of that moment', async () => {
      const { host, read, events } = await start();
      const sftp = await openSftp(host);
      const local = join(dirname(host.log), 'local');
      fs.writeFileSync(local, randomBytes(3_000_000));
      await sftp('mkdir', '/C:/k');
      const loose = host.readAcl('C:\\k');
      await sftp('fastPut', local, '/c:/K/Big.bin');
      host.setAcl('C:\\k', 'D:P(A;OICI;FA;;;BA)');

      assert.ok(read('C:\\k\\big.BIN').equals(fs.readFileSync(local)));
      assert.ok((await sftp('readFile', '/C:/k/big.bin')).equals(fs.readFileSync(local)));
      assert.deepEqual(
        (await sftp('readdir', '/C:/k')).map((entry) => entry.filename),
        ['Big.bin'],
      );
      assert.deepEqual(host.uploads(), [{ path: 'C:\\k\\Big.bin', bytes: 3_000_000, folderAcl: loose }]);
      assert.deepEqual(
        { ...events().at(-1), at: 0 },
        { at: 0, kind: 'upload', path: 'C:\\k\\Big.bin', bytes: 3_000_000 },
      );
    });

    it('refuses a missing parent, a rename onto a file, and a running program', async () => {
      const { host, write, read } = await start();
      const sftp = await openSftp(host);
      write('C:\\a.exe', 'daemon');
      write('C:\\b', 'b');
      host.machine.spawn('C:\\a.exe', []);
      await assert.rejects(sftp('writeFile', '/C:/absent/file', 'x'), { code: NO_SUCH_FILE });
      await assert.rejects(sftp('rename', '/C:/b', '/C:/A.exe'), { code: FAILURE });
      await assert.rejects(sftp('writeFile', '/C:/a.exe', 'x'), { code: FAILURE });
      await assert.rejects(sftp('unlink', '/C:/a.exe'));
      assert.equal(read('C:\\a.exe').toString(), 'daemon');
    });

    it('keeps .. on the drive', async () => {
      const { host, exists } = await start();
      const sftp = await openSftp(host);
      await sftp('writeFile', '/C:/../above', 'x');
      assert.ok(exists('C:\\above'));
      assert.equal(await sftp('realpath', '.'), '/C:/Users/Administrator');
    });

    it('serves OpenSSH’s own client', async () => {
      const { host, read } = await start();
      const [key, batch] = ['key', 'batch'].map((name) => join(dirname(host.log), name));
      fs.writeFileSync(String(key), KEY.privateKey, { mode: 0o600 });
      fs.writeFileSync(String(batch), `put ${batch} /C:/sent\n`);
      const options = [
        'StrictHostKeyChecking=no',
        'UserKnownHostsFile=/dev/null',
        'IdentityAgent=none',
        `Port=${host.port}`,
      ];
      const flags = [
        '-F',
        'none',
        '-S',
        tool('ssh'),
        '-i',
        String(key),
        '-b',
        String(batch),
        ...options.map((option) => `-o${option}`),
      ];
      await promisify(execFile)(tool('sftp'), [...flags, `${host.username}@${host.address}`]);
      assert.match(read('C:\\sent').toString(), /^put /);
    });
  });
});
