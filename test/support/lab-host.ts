import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import ssh2 from 'ssh2';
import {
  type HostProfile,
  type Program,
  type SimulatedHost,
  startHost,
  type PowerShell,
} from '../../lab/host/index.js';
import { newSshKey } from '../../lab/host/ssh-key.js';
import { aborted } from '../../lab/util/waiting.js';
import { jsonLines } from './json-lines.js';
import { sharedPowerShell } from './powershell.js';

export const KEY = newSshKey();

/** A file is a program if its content is one of these names. */
const PROGRAMS: Record<string, Program> = {
  async daemon({ service, killed }) {
    service?.reportRunning();
    await aborted(service?.stopRequested ?? killed);
    return 0;
  },
  async wrapper(context) {
    return context.machine.spawn(context.args[0] ?? '', [], context).exited;
  },
  async logs(context) {
    context.machine.holdOpen(context.args[0] ?? '', context);
    context.service?.reportRunning();
    await aborted(context.service?.stopRequested ?? context.killed);
    return 0;
  },
  exits: ({ args }) => Promise.resolve(Number(args[0] ?? 1)),
  records({ machine, args }) {
    machine.writeFile('C:\\args.json', JSON.stringify(args));
    return Promise.resolve(0);
  },
};

export async function connect(host: SimulatedHost, overrides = {}) {
  const client = new ssh2.Client();
  client.on('error', () => undefined);
  client.connect({
    host: host.address,
    port: host.port,
    username: host.username,
    privateKey: KEY.privateKey,
    ...overrides,
  });
  await once(client, 'ready');
  return client.setNoDelay(true);
}

export function exec(client: ssh2.Client, command: string) {
  return new Promise<{ code: number | undefined; stdout: string; stderr: string }>((resolve, reject) => {
    client.exec(command, (error, channel) => {
      if (error) return reject(error);
      const result = { stdout: '', stderr: '' };
      channel.on('data', (data) => (result.stdout += data.toString('latin1')));
      channel.stderr.on('data', (data) => (result.stderr += data.toString('latin1')));
      channel.on('close', (code) => resolve({ code, ...result }));
    });
  });
}

export function encoded(script: string, flags = '-ExecutionPolicy Bypass') {
  return `powershell.exe -NoProfile -NonInteractive ${flags} -EncodedCommand ${Buffer.from(script, 'utf16le').toString('base64')}`;
}

export async function eventually(isTrue: () => unknown) {
  for (const deadline = Date.now() + 10_000; !isTrue(); await sleep(10))
    assert.ok(Date.now() < deadline, `never: ${isTrue}`);
}

function drive(host: SimulatedHost) {
  async function run(command: string) {
    const client = await connect(host);
    return exec(client, command).finally(() => client.end());
  }

  /** Runs a script that must succeed, and gives the lines that it prints. */
  async function lines(script: string) {
    const { code, stdout, stderr } = await run(
      encoded(`$ErrorActionPreference='Stop';$ProgressPreference='SilentlyContinue'\n${script}\nexit 0`),
    );
    assert.equal(code, 0, stderr);
    return stdout.split('\r\n').slice(0, -1);
  }

  /** Runs a script that must fail, and gives the error's ID without the command's part. */
  async function errorId(script: string) {
    const printed = await lines(`try { $null = & { ${script} }; 'no error' } catch { $_.FullyQualifiedErrorId }`);
    return printed.join().split(',')[0];
  }

  return {
    host,
    run,
    lines,
    errorId,
    write: (path: string, content: string | Buffer) => host.machine.writeFile(path, content),
    read: (path: string) => fs.readFileSync(host.machine.realPath(path)),
    exists: (path: string) => fs.existsSync(host.machine.realPath(path)),
    service: (name: string) => host.services().find((service) => service.name === name),
    events: () => jsonLines(host, host.log),
  };
}

export type DrivenHost = ReturnType<typeof drive>;

/** Call this inside `describe`. Gives the function that starts a host, for one test unless hosts are `shared`. */
export function useHosts({ shared = false } = {}) {
  const hosts: SimulatedHost[] = [];
  let dir: string;
  let powershell: PowerShell;

  before(async function () {
    this.timeout(120_000);
    dir = fs.mkdtempSync(join(tmpdir(), 'lab-host-'));
    powershell = await sharedPowerShell();
  });
  const stopHosts = () => Promise.all(hosts.splice(0).map((host) => host.stop()));
  if (!shared) afterEach(stopHosts);
  after(async () => {
    await stopHosts();
    fs.rmSync(dir, { recursive: true });
  });

  return async (profile: Partial<HostProfile> = {}, username = 'Administrator') => {
    const host = await startHost({
      dir: fs.mkdtempSync(join(dir, 'host-')),
      address: '127.0.9.1',
      port: 0,
      username,
      powershell,
      authorizedKeys: [KEY.publicKey],
      loadProgram: (content) => PROGRAMS[content.toString()],
      profile: { hostname: 'Win-1', ...profile, timings: { bootMs: 20, shutdownMs: 50, ...profile.timings } },
    });
    hosts.push(host);
    return drive(host);
  };
}
