import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { ArtifactCache } from '../../clients/artifacts/cache.js';
import { SshConnection } from '../../clients/ssh/connection.js';
import { readPrivateKey } from '../../clients/ssh/private-key.js';
import { Inbox } from '../../clients/windows/inbox.js';
import { tool } from '../../lab/paths.js';
import { writeRelease } from '../../lab/releases/releases.js';
import { sha256 } from '../../model/util/hash.js';
import { run } from '../support/commands.js';
import { startSshd } from '../support/sshd.js';
import { inTurn, median, say, seconds, timed, type Plan } from './figures.js';
import { fullSize, REALISTIC } from './stage.js';

/** Each gives the milliseconds from before it connects until the release's programs are on the server. */
interface Uploaders {
  ours: () => Promise<number>;
  sftp: () => Promise<number>;
}

async function openFarPort(port: number) {
  const script = fileURLToPath(new URL('far-port.ts', import.meta.url));
  const args = ['--import=tsx', script, String(port), String(REALISTIC.roundTripMs)];
  const child = spawn(process.execPath, args, { stdio: ['pipe', 'pipe', 'inherit'] });
  const [printed] = await once(child.stdout, 'data');
  return { port: Number(String(printed)), close: () => child.stdin.end() };
}

/** OpenSSH's own server, a round trip away. */
export async function withUploaders<T>(work: (uploaders: Uploaders) => Promise<T>): Promise<T> {
  const dir = mkdtempSync(join(tmpdir(), 'casement-bench-'));
  const cache = new ArtifactCache(join(dir, 'cache'));
  const files = await Promise.all(writeRelease(dir, fullSize('current')).artifacts.map((one) => cache.ensure(one)));
  const sshd = await startSshd(() => ['Subsystem sftp internal-sftp', 'DisableForwarding yes']);
  const far = await openFarPort(sshd.login.port);
  const { address, username, hostKey } = sshd.login;
  const target = join(dir, 'target');
  chmodSync(dir, 0o755);
  writeFileSync(join(dir, 'key'), sshd.privateKey, { mode: 0o600 });
  writeFileSync(join(dir, 'known_hosts'), `[${address}]:${far.port} ${hostKey}\n`);
  writeFileSync(join(dir, 'batch'), files.map((file) => `put "${file.path}" "${target}/${file.sha256}"\n`).join(''));

  const checked = (upload: () => Promise<void>) => async () => {
    mkdirSync(target);
    chmodSync(target, 0o777);
    const ms = await timed(upload);
    const arrived = readdirSync(target).map((name) => sha256(readFileSync(join(target, name))));
    assert.deepEqual(arrived.sort(), files.map((file) => file.sha256).sort());
    rmSync(target, { recursive: true });
    return ms;
  };
  const ours = checked(async () => {
    const key = readPrivateKey(Buffer.from(sshd.privateKey));
    const ssh = await SshConnection.open({ ...sshd.login, port: far.port, key });
    const blobs = files.map((file) => ({ ...file, content: () => Promise.resolve({ localPath: file.path }) }));
    await new Inbox(ssh, target.slice(1)).send(blobs).finally(() => ssh.close());
  });
  const sftp = checked(async () => {
    const login = ['-F', 'none', '-i', join(dir, 'key'), '-o', `UserKnownHostsFile=${join(dir, 'known_hosts')}`];
    const where = ['-S', tool('ssh'), '-P', String(far.port), '-b', join(dir, 'batch'), `${username}@${address}`];
    const { code, stderr } = await run(tool('sftp'), [...login, ...where]);
    assert.equal(code, 0, stderr);
  });
  try {
    return await work({ ours, sftp });
  } finally {
    far.close();
    await sshd.stop();
    rmSync(dir, { recursive: true, force: true });
  }
}

export function measureUpload({ runs }: Plan) {
  return withUploaders(async (uploaders) => {
    const ratios = await inTurn(runs, async () => {
      const [sftp, ours] = [await uploaders.sftp(), await uploaders.ours()];
      say(`  ours ${seconds(ours)}, sftp ${seconds(sftp)}`);
      return ours / sftp;
    });
    return { upload: median(ratios) };
  });
}
