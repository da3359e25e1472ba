import { once } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import https from 'node:https';
import { createInterface } from 'node:readline';
import type { KeyPair } from '../util/pki.js';
import { freePort, LOOPBACK } from '../util/ports.js';
import type { Endpoint } from './kubeconfig.js';

/** How the API server ends a watch whose place in history has been compacted away. */
const EXPIRED = {
  type: 'ERROR',
  object: {
    kind: 'Status',
    apiVersion: 'v1',
    metadata: {},
    status: 'Failure',
    message: 'The resourceVersion for the provided watch is too old.',
    reason: 'Expired',
    code: 410,
  },
};

/** Stands between a client that has a bearer token and the API server, as a load balancer does. */
export class ApiProxy {
  private readonly server: https.Server;
  private readonly agent: https.Agent;
  private readonly watches = new Set<ServerResponse>();
  private readonly stalled = new WeakSet<ServerResponse>();
  private stallsNewWatches = false;

  private constructor(
    readonly url: string,
    private readonly upstream: Endpoint,
    certificate: KeyPair,
  ) {
    this.agent = new https.Agent({ keepAlive: true, ca: upstream.ca });
    this.server = https.createServer({ ...certificate, keepAliveTimeout: 0 }, (request, response) =>
      this.forward(request, response),
    );
  }

  static async start(upstream: Endpoint, certificate: KeyPair): Promise<ApiProxy> {
    const port = await freePort();
    const proxy = new ApiProxy(`https://${LOOPBACK}:${port}`, upstream, certificate);
    await once(proxy.server.listen(port, LOOPBACK), 'listening');
    return proxy;
  }

  get openWatches(): number {
    return this.watches.size;
  }

  /** Watches stay open but deliver nothing, not even their end, until they are expired. Other requests pass. */
  stallWatches(): void {
    this.stallsNewWatches = true;
    for (const watch of this.watches) this.stalled.add(watch);
  }

  /** Ends every watch with 410, and with that any stall. What a stalled watch missed is never delivered. */
  expireWatches(): void {
    this.stallsNewWatches = false;
    for (const watch of this.watches) watch.end(`${JSON.stringify(EXPIRED)}\n`);
    this.watches.clear();
  }

  close(): void {
    this.server.close().closeAllConnections();
    this.agent.destroy();
  }

  private forward(request: IncomingMessage, response: ServerResponse): void {
    const { method, headers, url: path = '/' } = request;
    const isWatch = /[?&]watch=(true|1)(&|$)/.test(path);
    const onward = https.request(this.upstream.server, { method, headers, path, agent: this.agent }, (reply) => {
      response.writeHead(reply.statusCode ?? 502, reply.headers);
      if (isWatch && reply.statusCode === 200) this.relayWatch(reply, response);
      else reply.on('error', () => response.destroy()).pipe(response);
    });
    onward.on('error', () => this.stalled.has(response) || response.destroy());
    response.on('close', () => (isWatch || !response.writableFinished) && onward.destroy());
    request.pipe(onward);
  }

  private relayWatch(reply: IncomingMessage, response: ServerResponse): void {
    const delivers = () => this.watches.has(response) && !this.stalled.has(response);
    this.watches.add(response);
    if (this.stallsNewWatches) this.stalled.add(response);
    response.on('close', () => this.watches.delete(response)).flushHeaders();
    createInterface({ input: reply })
      .on('error', () => undefined)
      .on('line', (line) => delivers() && response.write(`${line}\n`));
    reply.on('close', () => {
      if (!delivers()) return;
      this.watches.delete(response);
      if (reply.complete) response.end();
      else response.destroy();
    });
  }
}
