import { once } from 'node:events';
import net from 'node:net';
import type { Duplex } from 'node:stream';
import ssh2, { type AuthContext, type Connection, type ParsedKey, type ServerChannel, type SFTPWrapper } from 'ssh2';
import { acrossNetwork } from './latency.js';
import type { OpenSsh } from './openssh.js';
import { newSshKey } from './ssh-key.js';
import { sameText } from './text.js';

const MAX_SESSIONS = 10;

export interface SshHandlers {
  exec(command: string, channel: ServerChannel, cut: () => void): void;
  /** `closed` resolves when the channel or its connection has gone. */
  sftp(stream: SFTPWrapper, closed: Promise<void>): void;
}

export class Sshd {
  private hostKey = newSshKey();
  private readonly listeners = new Map<string, net.Server>();
  private readonly sockets = new Set<net.Socket>();

  constructor(
    public port: number,
    private readonly settings: { username: string; roundTripMs: number },
    private readonly windows: Pick<OpenSsh, 'isListening' | 'offersPasswords' | 'authorizedKeys'>,
    private readonly handlers: SshHandlers,
  ) {}

  get publicKey(): string {
    return this.hostKey.publicKey.trim();
  }

  get openConnections(): number {
    return this.sockets.size;
  }

  replaceHostKey(): void {
    this.hostKey = newSshKey();
    this.dropConnections();
  }

  copyHostKeyFrom(other: Sshd): void {
    this.hostKey = other.hostKey;
  }

  async listen(address: string): Promise<void> {
    if (!net.isIPv4(address) || !address.startsWith('127.')) throw new Error(`${address} is not a loopback address.`);
    if (this.listeners.has(address)) return;
    const listener = net.createServer({ noDelay: true }, (socket) => this.accept(socket));
    await once(listener.listen(this.port, address), 'listening');
    this.listeners.set(address, listener);
    this.port = (listener.address() as net.AddressInfo).port;
  }

  close(): void {
    for (const listener of this.listeners.values()) listener.close();
    this.listeners.clear();
    this.dropConnections();
  }

  dropConnections(): void {
    for (const socket of this.sockets) socket.destroy();
    this.sockets.clear();
  }

  private accept(socket: net.Socket): void {
    // The port stays ours, so that nothing else on this machine takes it meanwhile.
    if (!this.windows.isListening) return void socket.resetAndDestroy();
    this.sockets.add(socket);
    socket.on('error', () => socket.destroy()).once('close', () => this.sockets.delete(socket));
    const config = { hostKeys: [this.hostKey.privateKey], ident: 'OpenSSH_for_Windows_9.5' };
    const server = new ssh2.Server(config, (client) => this.serve(client, socket));
    // ssh2 asks for a socket, and uses only what any stream has.
    const serving: { injectSocket(stream: Duplex): void } = server.on('error', () => socket.destroy());
    serving.injectSocket(acrossNetwork(socket, this.settings.roundTripMs));
  }

  private serve(client: Connection, socket: net.Socket): void {
    const sessions = new Set<() => void>();
    socket.once('close', () => sessions.forEach((end) => end()));
    client.on('error', () => socket.destroy());
    client.on('authentication', (login) => {
      if (this.accepts(login)) login.accept();
      else login.reject(this.windows.offersPasswords ? ['publickey', 'password'] : ['publickey']);
    });
    client.on('session', (accept, reject) => {
      if (sessions.size >= MAX_SESSIONS) return reject();
      const session = accept();
      const closed = new Promise<void>((resolve) => {
        const end = () => {
          sessions.delete(end);
          resolve();
        };
        sessions.add(end);
        session.once('close', end);
      });
      session.on('exec', (open, _refuse, { command }) => this.handlers.exec(command, open(), () => socket.destroy()));
      session.on('sftp', (open) => this.handlers.sftp(open(), closed));
    });
  }

  /** Like sshd, it skips the lines that it cannot read. */
  private authorizedKeys(): ParsedKey[] {
    const keys = this.windows.authorizedKeys().map((line) => ssh2.utils.parseKey(line.trim()));
    return keys.filter((key): key is ParsedKey => !(key instanceof Error));
  }

  private accepts(login: AuthContext): boolean {
    if (login.method !== 'publickey' || !sameText(login.username, this.settings.username)) return false;
    const key = this.authorizedKeys().find((known) => known.getPublicSSH().equals(login.key.data));
    if (!key) return false;
    // Without a signature the client only asks whether the key would do.
    if (!login.signature || !login.blob) return true;
    const verdict: unknown = key.verify(login.blob, login.signature, login.hashAlgo);
    return verdict === true;
  }
}
