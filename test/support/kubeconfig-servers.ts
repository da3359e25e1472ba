// Small servers that say who asked them what, so that two clients of one kubeconfig can be compared.

import { once } from 'node:events';
import http, { type IncomingMessage, type ServerResponse } from 'node:http';
import https from 'node:https';
import net, { type AddressInfo, type Socket } from 'node:net';
import type { PeerCertificate, TLSSocket } from 'node:tls';
import type { KeyPair } from '../../lab/util/pki.js';
import { LOOPBACK } from '../../lab/util/ports.js';

/** Every server refuses it. */
export const REVOKED_TOKEN = 'revoked';

export class EchoServers {
  private readonly servers: net.Server[] = [];
  private readonly sockets = new Set<Socket>();
  /** By the port that a proxy connects from. */
  private readonly proxied = new Map<number | undefined, string>();

  /** Gives the server's HOST:PORT. Without a certificate it speaks plain HTTP. */
  api(name: string, certificate?: KeyPair): Promise<string> {
    const answer = (request: IncomingMessage, response: ServerResponse) => {
      const socket = request.socket as Partial<TLSSocket>;
      const headers = Object.entries(request.headersDistinct).filter(([key]) => /^(authoriz|imperson)/.test(key));
      response.statusCode = request.headers.authorization === `Bearer ${REVOKED_TOKEN}` ? 401 : 200;
      const received = {
        server: name,
        path: request.url?.replace(/\?timeout=\w+$/, ''),
        certificate: (socket.getPeerCertificate?.() as Partial<PeerCertificate> | undefined)?.subject?.CN,
        proxy: this.proxied.get(socket.remotePort),
        ...Object.fromEntries(headers),
      };
      response.end(JSON.stringify(received));
    };
    const tls = { ...certificate, requestCert: true, rejectUnauthorized: false };
    return this.listen(certificate ? https.createServer(tls, answer) : http.createServer(answer));
  }

  httpProxy(): Promise<string> {
    const server = http.createServer().on('connect', ({ url = '', headers }: IncomingMessage, client: Socket) => {
      const name = `http ${headers['proxy-authorization'] ?? ''}`.trim();
      this.relay(name, client, Number(url.split(':').at(-1)), 'HTTP/1.1 200 OK\r\n\r\n');
    });
    return this.listen(server);
  }

  /** RFC 1928, with no login. */
  socksProxy(): Promise<string> {
    const serve = (client: Socket) =>
      client.once('data', () => {
        client.write(Buffer.from([5, 0]));
        client.once('data', (request: Buffer) => {
          const granted = Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]);
          this.relay('socks', client, request.readUInt16BE(request.length - 2), granted);
        });
      });
    return this.listen(net.createServer(serve));
  }

  close(): void {
    for (const server of this.servers) server.close();
    for (const socket of this.sockets) socket.destroy();
  }

  /** Whatever host was asked for, the port is one on loopback. */
  private relay(name: string, client: Socket, port: number, granted: string | Buffer): void {
    const onward = net.connect(port, LOOPBACK, () => {
      const from = onward.localPort;
      this.proxied.set(from, name);
      onward.on('close', () => this.proxied.delete(from));
      client.write(granted);
      client.pipe(onward).pipe(client);
    });
    this.track(onward);
  }

  private track(socket: Socket): void {
    this.sockets.add(socket.on('error', () => undefined));
  }

  private async listen(server: net.Server): Promise<string> {
    this.servers.push(server.on('connection', (socket) => this.track(socket)));
    await once(server.listen(0, LOOPBACK), 'listening');
    return `${LOOPBACK}:${(server.address() as AddressInfo).port}`;
  }
}
