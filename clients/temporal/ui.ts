import { once } from 'node:events';
import http, { type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { pipeline, type Duplex } from 'node:stream';
import { CasementError, errorMessage } from '../../model/util/errors.js';
import { LOOPBACK, PORTS, type BuiltInTemporal } from './built-in.js';

/** Keeps its port-forwards open between requests, since a page makes dozens. */
class PodAgent extends http.Agent {
  constructor(private readonly temporal: BuiltInTemporal) {
    super({ keepAlive: true });
  }

  override createConnection(_options: unknown, done?: (error: Error | null, stream: Duplex) => void): undefined {
    this.temporal.connect(PORTS.ui).then(
      ({ stream }) => done?.(null, stream),
      (error: unknown) => (done as (error: unknown) => void)(error),
    );
  }

  // These two do nothing, because the defaults set TCP options that a port-forward does not have.
  override keepSocketAlive = () => true;
  override reuseSocket = () => undefined;
}

/** Checks Host and Origin. The UI has no login, and any web page can reach loopback, even under its own DNS name. */
function isFromOwnPage({ headers: { host = '', origin } }: IncomingMessage): boolean {
  return /^(localhost|127\.0\.0\.1)(:\d+)?$/.test(host) && [undefined, `http://${host}`].includes(origin);
}

function relay(agent: PodAgent, request: IncomingMessage, response: ServerResponse): void {
  const refuse = (code: number, message: string) => {
    if (response.headersSent) response.destroy();
    else response.writeHead(code, { 'content-type': 'text/plain; charset=utf-8' }).end(`${message}\n`);
  };
  if (!isFromOwnPage(request)) return refuse(403, 'Open the address that "casement ui" printed.');
  const { method, headers, url: path } = request;
  const onward = http.request({ agent, method, headers, path }, (reply) => {
    pipeline(reply, response.writeHead(reply.statusCode ?? 502, reply.headers), () => undefined);
  });
  onward.on('error', (error) => refuse(502, error.message));
  response.on('close', () => response.writableFinished || onward.destroy());
  request.pipe(onward);
}

export async function serveUi(temporal: BuiltInTemporal, port: number): Promise<{ url: string; close: () => void }> {
  const { stream, temporalNamespace } = await temporal.connect(PORTS.ui);
  stream.destroy();
  const agent = new PodAgent(temporal);
  const server = http.createServer((request, response) => relay(agent, request, response));
  await once(server.listen(port, LOOPBACK), 'listening').catch((error: unknown) => {
    const fault = `Cannot listen on port ${port}: ${errorMessage(error)}.`;
    throw new CasementError('Usage', `${fault} Give another with --port.`);
  });
  const origin = `http://${LOOPBACK}:${(server.address() as AddressInfo).port}`;
  return {
    url: `${origin}/namespaces/${encodeURIComponent(temporalNamespace)}/workflows`,
    close() {
      server.close().closeAllConnections();
      agent.destroy();
    },
  };
}
