// OpenSSH's own server, on loopback, for one user and one key.

import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, chownSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir, userInfo } from 'node:os';
import { join } from 'node:path';
import { newSshKey } from '../../lab/host/ssh-key.js';
import { tool } from '../../lab/paths.js';
import { freePort, LOOPBACK } from '../../lab/util/ports.js';
import { eventually } from './eventually.js';

const NOBODY = 65534;

/**
 * As root, sshd wants an account and a folder of the system's. So it runs as nobody, who gets a shell through a passwd
 * file that only sshd's own namespace sees. Where the kernel allows none, sshd can only forward.
 */
function account(dir: string) {
  if (process.getuid?.() !== 0) return { username: userInfo().username, prefix: [], hasShell: true, ids: {} };
  writeFileSync(join(dir, 'passwd'), `nobody:x:${NOBODY}:${NOBODY}::${dir}:/bin/sh\n`);
  const become = `mount --bind "$0" /etc/passwd && exec unshare --map-user=${NOBODY} --map-group=${NOBODY} "$@"`;
  const flags = ['--map-root-user', '--mount', 'sh', '-c', become, join(dir, 'passwd')];
  if (spawnSync('unshare', [...flags, 'true']).status === 0) {
    return { username: 'nobody', prefix: ['unshare', ...flags], hasShell: true, ids: {} };
  }
  for (const name of ['.', ...readdirSync(dir)]) chownSync(join(dir, name), NOBODY, NOBODY);
  return { username: 'nobody', prefix: [], hasShell: false, ids: { uid: NOBODY, gid: NOBODY } };
}

export type Sshd = Awaited<ReturnType<typeof startSshd>>;

/** `config` is given the server's folder, which holds `files`. */
export async function startSshd(config: (dir: string) => string[], files: Record<string, string> = {}) {
  const dir = mkdtempSync(join(tmpdir(), 'casement-sshd-'));
  const [key, hostKey, port] = [newSshKey(), newSshKey(), await freePort()];
  const lines = [
    `ListenAddress ${LOOPBACK}:${port}`,
    `HostKey ${dir}/host_key`,
    `AuthorizedKeysFile ${dir}/authorized_keys`,
    ...['AuthenticationMethods publickey', 'StrictModes no', 'PidFile none', 'PerSourcePenalties no'],
    ...['LogLevel VERBOSE', 'PermitUserRC no', ...config(dir)],
  ];
  const own = { host_key: hostKey.privateKey, authorized_keys: key.publicKey, config: lines.join('\n') };
  for (const [name, text] of Object.entries({ ...own, ...files })) {
    writeFileSync(join(dir, name), `${text}\n`);
    chmodSync(join(dir, name), 0o600);
  }
  const { username, prefix, hasShell, ids } = account(dir);
  const [program = '', ...args] = [...prefix, tool('sshd'), '-D', '-e', '-f', join(dir, 'config')];
  const child = spawn(program, args, {
    ...ids,
    cwd: dir,
    env: { PATH: process.env.PATH },
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  const exited = once(child, 'exit');
  let log = '';
  child.stderr.on('data', (data) => (log += data));
  await eventually('sshd listens', () => log.includes('Server listening') || child.exitCode !== null);
  if (child.exitCode !== null) throw new Error(`sshd did not start: ${log}`);
  return {
    login: { address: LOOPBACK, port, username, hostKey: hostKey.publicKey.split(' ').slice(0, 2).join(' ') },
    privateKey: key.privateKey,
    hasShell,
    logins: () => log.split('Accepted publickey').length - 1,
    async stop() {
      child.kill();
      await exited;
      rmSync(dir, { recursive: true, force: true });
    },
  };
}

/** It forwards to these destinations, and runs nothing. */
export function startBastion(destinations: { address: string; port: number }[]) {
  const permitted = destinations.map(({ address, port }) => `${address}:${port}`).join(' ');
  return startSshd(() => ['AllowTcpForwarding local', `PermitOpen ${permitted}`, 'MaxSessions 0']);
}

/** It is the client's SSH peer, and hands each command and SFTP session to a simulated host through OpenSSH's client. */
export function startFront(host: { address: string; port: number; username: string; hostKey: string }, key: string) {
  const options = '-F none -i key -o BatchMode=yes -o UserKnownHostsFile=known_hosts';
  const ssh = `exec '${tool('ssh')}' ${options} -p ${host.port} -l ${host.username}`;
  const relay = [
    'cd "${0%/*}"',
    `case "$SSH_ORIGINAL_COMMAND" in sftp*) ${ssh} -s ${host.address} sftp;; esac`,
    `${ssh} ${host.address} "$SSH_ORIGINAL_COMMAND"`,
  ].join('\n');
  const files = { key, relay, known_hosts: `[${host.address}]:${host.port} ${host.hostKey}` };
  return startSshd((dir) => [`ForceCommand sh ${dir}/relay`, 'Subsystem sftp sftp', 'DisableForwarding yes'], files);
}
