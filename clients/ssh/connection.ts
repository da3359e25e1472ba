import { isIPv4, Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import pLimit from 'p-limit';
import ssh2 from 'ssh2';
import { formatKey, keyFingerprint } from '../../model/api/host-key.js';
import { LIMITS } from '../../model/api/limits.js';
import { CasementError, hasReason } from '../../model/util/errors.js';
import { AuthError, HostKeyError, UnreachableError } from './errors.js';
import { PendingCalls } from './pending-calls.js';
import type { PrivateKey } from './private-key.js';
import { Sftp } from './sftp.js';

const HANDSHAKE_TIMEOUT_MS = 15_000;
const ADMINISTRATIVELY_PROHIBITED = 1;
/** A longer output is read to its end, because searching it after every packet would hold up the worker. */
const MAX_SEARCHED_CHARS = 2 ** 20;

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

/** Asks for the pinned key's type, because a host with several keys might otherwise present another. */
function hostKeyAlgorithms(hostKey = ''): ssh2.ServerHostKeyAlgorithm[] | undefined {
  const [type = ''] = hostKey.split(' ');
  if (type === 'ssh-rsa') return ['rsa-sha2-512', 'rsa-sha2-256', 'ssh-rsa'];
  return /^(ssh-ed25519|ecdsa-sha2-nistp(256|384|521))$/.test(type) ? [type as ssh2.ServerHostKeyAlgorithm] : undefined;
}

/**
 * Gives a failure at the bastion its own reason. A host's reason would get a Machine replaced, or put the host's pinned
 * key in doubt. A refused key is not retried, because bastions ban clients that keep failing.
 */
function toBastionError({ address, port, username, key, hostKey }: Bastion, error: unknown): unknown {
  if (error instanceof AuthError) {
    const remedy = "Check spec.ssh.bastion, and that the public key is in that user's authorized_keys there.";
    const message = `The bastion ${address} refused the key ${key.fingerprint} for user ${username}. ${remedy}`;
    return new CasementError('BastionKeyRefused', message);
  }
  if (error instanceof HostKeyError) {
    const fault = `shows the host key ${error.offered}, but ${keyFingerprint(hostKey)} is expected`;
    const remedy = 'If it was rebuilt, correct spec.ssh.bastion.hostKey.';
    const message = `The bastion ${address} ${fault}, so nothing was sent to it. ${remedy}`;
    return new CasementError('BastionHostKeyMismatch', message);
  }
  if (!hasReason(error, 'HostUnreachable', 'ConnectionLost')) return error;
  const detail = error instanceof UnreachableError ? error.detail : 'the connection ended';
  const remedy = 'Check spec.ssh.bastion, and that its sshd runs.';
  const message = `Cannot reach the bastion ${address} on port ${port}: ${detail}. ${remedy}`;
  return new CasementError('BastionUnreachable', message);
}

/** One SSH connection. Every call on it has a deadline, and fails as soon as the connection does. */
export class SshConnection {
  /** The host key that the host presented. */
  hostKey = '';
  /** The IP address that the connection reached. Empty for a name that a bastion resolved. */
  remoteAddress = '';
  readonly files: Sftp;
  private readonly client = new ssh2.Client();
  private readonly socket = new Socket();
  private readonly calls = new PendingCalls((cause) => this.lose(cause));
  /** The connection to the bastion, which carries this one. */
  private hop?: SshConnection;

  private constructor(readonly target: SshTarget) {
    this.files = new Sftp(this.client, this.calls, target.address);
  }

  static async open(target: SshTarget, signal?: AbortSignal): Promise<SshConnection> {
    signal?.throwIfAborted();
    const connection = new SshConnection(target);
    const abort = () => connection.end(signal?.reason as Error);
    signal?.addEventListener('abort', abort);
    connection.calls.onEnd(() => signal?.removeEventListener('abort', abort));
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
      throw toBastionError(bastion, error);
    });
  }

  /** The address as the target gives it, which may be a DNS name. */
  get address(): string {
    return this.target.address;
  }

  /**
   * Runs a command, and returns its output when it ends, `isComplete` accepts it, or it has printed too much. The exit
   * code is left out, because a host's shell may change it.
   */
  exec(command: string, timeoutMs: number, isComplete: (stdout: string) => boolean) {
    const output = { stdout: '', stderr: '' };
    return this.calls.run<typeof output>(timeoutMs, (done) => {
      this.client.exec(command, (error, channel) => {
        if (error) return this.lose(error.message);
        const finishEarly = () => {
          done(null, output);
          channel.close();
        };
        const collect = (stream: keyof typeof output) => (chunk: Buffer) => {
          if (output[stream].length >= LIMITS.replyBytes) return;
          output[stream] += chunk.toString('latin1');
          // The caller refuses a reply of this size.
          if (output[stream].length >= LIMITS.replyBytes) finishEarly();
        };
        channel.stderr.on('data', collect('stderr'));
        channel.on('data', collect('stdout')).on('data', () => {
          // A detached child can hold the pipe open long after the answer has come.
          if (output.stdout.length <= MAX_SEARCHED_CHARS && isComplete(output.stdout)) finishEarly();
        });
        channel.on('close', (code?: number | null) => {
          if (typeof code === 'number') done(null, output);
          else if (!isComplete(output.stdout)) this.lose('the command gave no exit status');
        });
        channel.end();
      });
    });
  }

  close(): void {
    this.lose('it was closed');
  }

  /** Opens a tunnel through the bastion. The handshake runs inside it, so the bastion sees no key or traffic. */
  private async tunnel(bastion: Bastion, signal?: AbortSignal): Promise<Duplex> {
    const { address, port } = this.target;
    const hop = (this.hop = await SshConnection.openBastion(bastion, signal));
    const unreachable = (cause: string) =>
      new UnreachableError(address, port, `the bastion ${bastion.address} could not connect to it (${cause})`);
    const forbidden = () => {
      const fault = `The bastion ${bastion.address} does not let ${bastion.username} forward to ${address}:${port}`;
      const remedy = "Check AllowTcpForwarding and PermitOpen in its sshd_config, and the options on the key's line.";
      return new CasementError('BastionRefusedForwarding', `${fault}. ${remedy}`);
    };
    const silence = setTimeout(() => hop.end(unreachable('no answer')), HANDSHAKE_TIMEOUT_MS);
    try {
      return await hop.calls.run<Duplex>(2 * HANDSHAKE_TIMEOUT_MS, (done) => {
        hop.client.forwardOut('127.0.0.1', 0, address, port, (error, channel) => {
          if (!error) return done(null, channel);
          const { reason } = error as { reason?: unknown };
          if (reason === ADMINISTRATIVELY_PROHIBITED) done(forbidden());
          else if (typeof reason === 'number') done(unreachable(error.message.replace(/^.*failure: /, '')));
          else hop.lose(error.message);
        });
      });
    } catch (error) {
      throw hasReason(error, 'ConnectionLost') ? toBastionError(bastion, error) : error;
    } finally {
      clearTimeout(silence);
    }
  }

  private connect(tunnel?: Duplex): Promise<void> {
    const { address, port, username, key, hostKey, bastion } = this.target;
    let ready = false;
    const fail = (cause: string) => (ready ? this.lose(cause) : this.end(new UnreachableError(address, port, cause)));
    if (bastion) {
      this.hop?.calls.onEnd((error) => {
        if (ready) this.lose(`the bastion ${bastion.address} went away`);
        else this.end(toBastionError(bastion, error) as Error);
      });
    }
    this.client.on('close', () => fail('the host closed the connection'));
    this.client.on('error', (error) => {
      if (error.level === 'client-authentication') this.end(new AuthError(address, username, key.fingerprint));
      else if (hostKey && error.message.includes('no matching host key')) {
        this.end(new HostKeyError(address, hostKey, 'of another type'));
      } else fail(error.message);
    });
    return this.calls.run(2 * HANDSHAKE_TIMEOUT_MS, (done) => {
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

  /** Ends the connection. A call in flight may or may not have taken effect on the host. */
  private lose(cause: string): void {
    this.end(new CasementError('ConnectionLost', `The connection to ${this.address} ended during a call: ${cause}.`));
  }

  private end(error: Error): void {
    if (this.calls.endedBy) return;
    this.calls.end(error);
    this.client.end();
    this.hop?.close();
    this.socket.destroySoon();
    // `destroySoon` waits to flush, which never ends if the peer is dead.
    setTimeout(() => this.socket.destroy(), 1000).unref();
  }
}
