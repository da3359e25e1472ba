import { isIPv4, Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import pLimit from 'p-limit';
import ssh2, { type SFTPWrapper } from 'ssh2';
import { formatKey, keyFingerprint } from '../../model/api/host-key.js';
import { LIMITS } from '../../model/api/limits.js';
import { CasementError, messageOf } from '../../model/util/errors.js';
import {
  AuthError,
  bastionFault,
  bastionForbids,
  ConnectionLostError,
  HostKeyError,
  UnreachableError,
} from './errors.js';
import type { PrivateKey } from './private-key.js';
import { withWriteWindow } from './write-window.js';

const HANDSHAKE_TIMEOUT_MS = 15_000;
const SFTP_TIMEOUT_MS = 60_000;
const UPLOAD_TIMEOUT_MS = 60 * 60_000;
/** Searching all of a longer output after every packet would hold up the worker, so its end is awaited. */
const MOST_SEARCHED_CHARS = 2 ** 20;
const NO_SUCH_FILE = 2;
const ADMINISTRATIVELY_PROHIBITED = 1;

/** By default sshd drops connections at random once ten have not logged in yet, and two workers may share a bastion. */
const limitBastionLogins = pLimit(4);

export interface SshTarget {
  address: string;
  port: number;
  username: string;
  key: PrivateKey;
  /** A public key or its fingerprint. With none, any key is accepted, and the caller pins it. */
  hostKey?: string;
  bastion?: Bastion;
}

export type Bastion = Required<Omit<SshTarget, 'bastion'>>;

type Done<T> = (error?: Error | null, value?: T) => void;

/** With a key in hand, ask for its type, or a host that has several would show another. */
function hostKeyAlgorithms(hostKey = ''): ssh2.ServerHostKeyAlgorithm[] | undefined {
  const [type = ''] = hostKey.split(' ');
  if (type === 'ssh-rsa') return ['rsa-sha2-512', 'rsa-sha2-256', 'ssh-rsa'];
  return /^(ssh-ed25519|ecdsa-sha2-nistp(256|384|521))$/.test(type) ? [type as ssh2.ServerHostKeyAlgorithm] : undefined;
}

const sftpPath = (windowsPath: string) => `/${windowsPath.replaceAll('\\', '/')}`;

/** One SSH connection. Every call on it has a deadline, and fails as soon as the connection does. */
export class SshConnection {
  /** The key that the host showed. */
  hostKey = '';
  /** The IP address that the connection reached. Empty for a name that a bastion resolved. */
  remoteAddress = '';
  private readonly client = new ssh2.Client();
  private readonly socket = new Socket();
  private readonly pending = new Set<(error: Error) => void>();
  private ended?: Error;
  private sftp?: Promise<SFTPWrapper>;
  /** The connection to the bastion, which carries this one. */
  private hop?: SshConnection;
  private onEnd?: () => void;

  private constructor(private readonly target: SshTarget) {}

  static async open(target: SshTarget, signal?: AbortSignal): Promise<SshConnection> {
    signal?.throwIfAborted();
    const connection = new SshConnection(target);
    const abort = () => connection.end(signal?.reason as Error);
    signal?.addEventListener('abort', abort);
    connection.onEnd = () => signal?.removeEventListener('abort', abort);
    try {
      await connection.connect(target.bastion && (await connection.tunnel(target.bastion, signal)));
    } catch (error) {
      connection.close();
      throw error;
    }
    return connection;
  }

  static async openBastion(bastion: Bastion, signal?: AbortSignal): Promise<SshConnection> {
    return limitBastionLogins(() => SshConnection.open(bastion, signal)).catch((error: unknown) => {
      throw bastionFault(bastion, error);
    });
  }

  /** As the target names it. */
  get address(): string {
    return this.target.address;
  }

  /** Gives what the command printed. Exit codes are left out: a host's shell may change them. */
  exec(command: string, timeoutMs: number, isComplete: (stdout: string) => boolean) {
    return this.call<{ stdout: string; stderr: string }>(timeoutMs, (done) => {
      this.client.exec(command, (error, channel) => {
        if (error) return this.lose(error.message);
        const output = { stdout: '', stderr: '' };
        const collect = (stream: keyof typeof output) => (chunk: Buffer) => {
          if (output[stream].length >= LIMITS.replyBytes) return;
          output[stream] += chunk.toString('latin1');
          if (output[stream].length < LIMITS.replyBytes) return;
          // Its reader refuses a reply of this size.
          done(null, output);
          channel.close();
        };
        channel.stderr.on('data', collect('stderr'));
        channel.on('data', collect('stdout')).on('data', () => {
          // A detached child can hold the pipe open long after the answer has come.
          if (output.stdout.length > MOST_SEARCHED_CHARS || !isComplete(output.stdout)) return;
          done(null, output);
          channel.close();
        });
        channel.on('close', (code?: number | null) => {
          if (typeof code === 'number') done(null, output);
          else if (!isComplete(output.stdout)) this.lose('the command gave no exit status');
        });
        channel.end();
      });
    });
  }

  async exists(path: string): Promise<boolean> {
    return this.transfer<boolean>(`look for ${path}`, SFTP_TIMEOUT_MS, (sftp, done) => {
      sftp.stat(sftpPath(path), (error) => {
        if (error && (error as { code?: unknown }).code !== NO_SUCH_FILE) done(error);
        else done(null, !error);
      });
    });
  }

  read(path: string): Promise<Buffer> {
    return this.transfer<Buffer>(`read ${path}`, SFTP_TIMEOUT_MS, (sftp, done) => sftp.readFile(sftpPath(path), done));
  }

  async write(path: string, content: Buffer | { localPath: string }): Promise<void> {
    const [what, to] = [`write ${path}`, sftpPath(path)];
    if (!('localPath' in content))
      return this.transfer(what, UPLOAD_TIMEOUT_MS, (sftp, done) => sftp.writeFile(to, content, done));
    // A channel carries one window of 2 MiB each round trip, so a program gets its own.
    const own = await this.furtherSftp();
    try {
      // fastPut keeps many writes in flight; a stream waits a round trip for each.
      await withWriteWindow((concurrency) =>
        this.transfer(what, UPLOAD_TIMEOUT_MS, (shared, done) =>
          (own?.sftp ?? shared).fastPut(content.localPath, to, { concurrency }, done),
        ),
      );
    } finally {
      await own?.close();
    }
  }

  /** Does not replace an existing file. */
  async rename(from: string, to: string): Promise<void> {
    await this.transfer(`rename ${from}`, SFTP_TIMEOUT_MS, (sftp, done) =>
      sftp.rename(sftpPath(from), sftpPath(to), done),
    );
  }

  async remove(path: string): Promise<void> {
    await this.transfer(`delete ${path}`, SFTP_TIMEOUT_MS, (sftp, done) => sftp.unlink(sftpPath(path), done));
  }

  close(): void {
    this.lose('it was closed');
  }

  /** The bastion only forwards. The host's own handshake runs inside, so the bastion never sees its key or traffic. */
  private async tunnel(bastion: Bastion, signal?: AbortSignal): Promise<Duplex> {
    const { address, port } = this.target;
    const hop = (this.hop = await SshConnection.openBastion(bastion, signal));
    const unreachable = (cause: string) =>
      new UnreachableError(address, port, `the bastion ${bastion.address} could not connect to it (${cause})`);
    const silence = setTimeout(() => hop.end(unreachable('no answer')), HANDSHAKE_TIMEOUT_MS);
    try {
      return await hop.call<Duplex>(2 * HANDSHAKE_TIMEOUT_MS, (done) => {
        hop.client.forwardOut('127.0.0.1', 0, address, port, (error, channel) => {
          if (!error) return done(null, channel);
          const { reason } = error as { reason?: unknown };
          if (reason === ADMINISTRATIVELY_PROHIBITED) done(bastionForbids(bastion, `${address}:${port}`));
          else if (typeof reason === 'number') done(unreachable(error.message.replace(/^.*failure: /, '')));
          else hop.lose(error.message);
        });
      });
    } catch (error) {
      throw error instanceof ConnectionLostError ? bastionFault(bastion, error) : error;
    } finally {
      clearTimeout(silence);
    }
  }

  private connect(tunnel?: Duplex): Promise<void> {
    const { address, port, username, key, hostKey, bastion } = this.target;
    let ready = false;
    const fail = (cause: string) => (ready ? this.lose(cause) : this.end(new UnreachableError(address, port, cause)));
    if (bastion) {
      this.hop?.pending.add((error) =>
        ready ? this.lose(`the bastion ${bastion.address} went away`) : this.end(bastionFault(bastion, error) as Error),
      );
    }
    this.client.on('close', () => fail('the host closed the connection'));
    this.client.on('error', (error) => {
      if (error.level === 'client-authentication') this.end(new AuthError(address, username, key.fingerprint));
      else if (hostKey && error.message.includes('no matching host key')) {
        this.end(new HostKeyError(address, hostKey, 'of another type'));
      } else fail(error.message);
    });
    return this.call(2 * HANDSHAKE_TIMEOUT_MS, (done) => {
      this.client.once('ready', () => {
        ready = true;
        this.remoteAddress = this.socket.remoteAddress ?? (isIPv4(address) ? address : '');
        done();
      });
      this.client.connect({
        sock: tunnel ?? this.socket.setNoDelay(true).connect({ host: address, port, family: 4 }),
        username,
        privateKey: key.text,
        authHandler: ['publickey'],
        algorithms: { serverHostKey: hostKeyAlgorithms(hostKey) },
        hostVerifier: (wire: Buffer, accept: (accepted: boolean) => void) => accept(this.verify(wire)),
        readyTimeout: HANDSHAKE_TIMEOUT_MS,
        keepaliveInterval: 5000,
        keepaliveCountMax: 6,
      });
    });
  }

  private verify(wire: Buffer): boolean {
    const { address, hostKey } = this.target;
    this.hostKey = formatKey(wire);
    const offered = keyFingerprint(this.hostKey);
    if (!hostKey || keyFingerprint(hostKey) === offered) return true;
    this.end(new HostKeyError(address, hostKey, offered));
    return false;
  }

  private openSftp(): Promise<SFTPWrapper> {
    return this.call<SFTPWrapper>(SFTP_TIMEOUT_MS, (done) => this.client.sftp(done));
  }

  private sharedSftp(): Promise<SFTPWrapper> {
    return (this.sftp ??= this.openSftp());
  }

  /** Gives nothing if the host allows no further channel. */
  private async furtherSftp(): Promise<{ sftp: SFTPWrapper; close: () => Promise<unknown> } | undefined> {
    const [, opened] = await Promise.allSettled([this.sharedSftp(), this.openSftp()]);
    if (opened.status === 'rejected') return undefined;
    const sftp = opened.value;
    const closed = new Promise((resolve) => sftp.once('close', resolve));
    // Until the host has closed it too, it counts against MaxSessions, and could leave no room for a command.
    const close = () =>
      this.call(SFTP_TIMEOUT_MS, (done) => {
        void closed.then(() => done());
        sftp.end();
      }).catch(() => undefined);
    return { sftp, close };
  }

  private async transfer<T>(what: string, timeoutMs: number, start: (sftp: SFTPWrapper, done: Done<T>) => void) {
    try {
      const sftp = await this.sharedSftp();
      return await this.call<T>(timeoutMs, (done) => start(sftp, done));
    } catch (cause) {
      if (this.ended) throw this.ended;
      const remedy = 'Check that its disk has room and that sshd offers SFTP.';
      const message = `Cannot ${what} on ${this.target.address}: ${messageOf(cause)}. ${remedy}`;
      throw new CasementError('TransferFailed', message);
    }
  }

  private async call<T>(timeoutMs: number, start: (done: Done<T>) => void): Promise<T> {
    if (this.ended) throw this.ended;
    const deadline = setTimeout(() => this.lose(`no answer came in ${timeoutMs / 1000} s`), timeoutMs);
    let fail: (error: Error) => void = () => undefined;
    try {
      return await new Promise<T>((resolve, reject) => {
        this.pending.add((fail = reject));
        start((error, value) => (error ? reject(error) : resolve(value as T)));
      });
    } finally {
      clearTimeout(deadline);
      this.pending.delete(fail);
    }
  }

  private lose(cause: string): void {
    this.end(new ConnectionLostError(this.target.address, cause));
  }

  private end(error: Error): void {
    if (this.ended) return;
    this.ended = error;
    this.onEnd?.();
    for (const fail of this.pending) fail(error);
    this.client.end();
    this.hop?.close();
    this.socket.destroySoon();
    // A dead peer never takes the last bytes.
    setTimeout(() => this.socket.destroy(), 1000).unref();
  }
}
