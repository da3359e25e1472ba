// The kubelet's /portForward endpoint, with the runtime's streaming server behind it. It has the WebSocket protocol
// of k8s.io/kubelet/pkg/cri/streaming/portforward, and not SPDY.

import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import https from 'node:https';
import { connect, type AddressInfo } from 'node:net';
import type { Duplex } from 'node:stream';
import { WebSocketServer, type WebSocket } from 'ws';
import type { KeyPair } from '../util/pki.js';
import { LOOPBACK } from '../util/ports.js';

const PROTOCOL = 'v4.channel.k8s.io';

/** Where on loopback each listening port of a pod really is. Nothing for a pod that the node does not run. */
export type FindPorts = (namespace: string, pod: string) => Partial<Record<number, number>> | undefined;

export class PortForwardEndpoint {
  private readonly server: https.Server;
  private readonly upgrades = new WebSocketServer({
    noServer: true,
    handleProtocols: (offered) => offered.has(PROTOCOL) && PROTOCOL,
  });
  private readonly sockets = new Set<Duplex>();

  constructor(
    certificate: KeyPair,
    private readonly findPorts: FindPorts,
  ) {
    this.server = https.createServer(certificate, (_request, response) => response.writeHead(404).end());
    this.server.on('upgrade', (request, socket, head) => this.upgrade(request, socket, head));
  }

  get openConnections(): number {
    return this.sockets.size;
  }

  async listen(): Promise<number> {
    await once(this.server.listen(0, LOOPBACK), 'listening');
    return (this.server.address() as AddressInfo).port;
  }

  close(): void {
    this.server.close().closeAllConnections();
    for (const socket of this.sockets) socket.destroy();
  }

  private upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): void {
    this.sockets.add(socket.on('close', () => this.sockets.delete(socket)).on('error', () => undefined));
    const refuse = (status: string, why: string) =>
      void socket.end(`HTTP/1.1 ${status}\r\nContent-Length: ${why.length}\r\n\r\n${why}`).resume();
    const { pathname, searchParams } = new URL(request.url ?? '', 'https://kubelet');
    const [, namespace = '', pod = ''] = /^\/portForward\/([^/]+)\/([^/]+)$/.exec(pathname) ?? [];
    const ports = searchParams.getAll('port').flatMap((list) => list.split(',').map(Number));
    if (ports.length === 0) return refuse('400 Bad Request', 'query parameter "port" is required');
    const real = this.findPorts(namespace, pod);
    if (!real) return refuse('404 Not Found', 'pod does not exist');
    this.upgrades.handleUpgrade(request, socket, head, (client) => {
      client.on('error', () => undefined);
      const forwards = ports.map((port, at) => forward(client, at * 2, { pod, port, real: real[port] }));
      void Promise.all(forwards).then(() => client.close());
    });
  }
}

/** A port has a channel for data and the next for errors. Both start with the port's number. */
async function forward(client: WebSocket, channel: number, to: { pod: string; port: number; real?: number }) {
  const send = (on: number, content: Buffer) => client.send(Buffer.concat([Buffer.of(on), content]));
  const number = Buffer.alloc(2);
  number.writeUInt16LE(to.port);
  for (const on of [channel, channel + 1]) send(on, number);
  try {
    if (to.real === undefined) throw new Error('connection refused');
    const socket = connect({ port: to.real, host: LOOPBACK, noDelay: true });
    socket.on('data', (data) => send(channel, data));
    client.on('message', (message: Buffer, isBinary) => {
      if (isBinary && message[0] === channel) socket.write(message.subarray(1));
    });
    client.on('close', () => socket.destroy());
    await once(socket, 'close');
  } catch (error) {
    send(channel + 1, Buffer.from(`error forwarding port ${to.port} to pod ${to.pod}, uid : ${String(error)}`));
  }
}
