import { setMaxListeners } from 'node:events';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { isIP } from 'node:net';
import { text } from 'node:stream/consumers';
import { checkServerIdentity, type SecureContextOptions } from 'node:tls';
import { HttpProxyAgent } from 'http-proxy-agent';
import { HttpsProxyAgent } from 'https-proxy-agent';
import { SocksProxyAgent } from 'socks-proxy-agent';
import { socketHost } from '../../model/release/proxy.js';
import { CasementError, errorMessage } from '../../model/util/errors.js';
import { KubeError, type ApiStatus } from './errors.js';
import type { Login } from './login.js';

export const REQUEST_TIMEOUT_MS = 20_000;
const KEEP_ALIVE = { keepAlive: true, timeout: 30_000 };

export interface ApiEndpoint {
  /** A URL with no slash at its end. */
  server: string;
  ca?: Buffer | string;
  serverName?: string;
  skipsVerification?: boolean;
  proxy?: URL;
}

export interface Access {
  /** The name of the kubeconfig's context, or `in-cluster` for a pod's ServiceAccount. */
  context: string;
  endpoint: ApiEndpoint;
  login: Login;
  impersonation?: Record<string, string[]>;
}

export interface ApiRequest {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: string;
  query?: Record<string, string | undefined>;
  body?: unknown;
  contentType?: string;
}

/** Builds the agent. The signal ends connections that still wait for a proxy, which `destroy` does not. */
function agentFor({ server, proxy }: ApiEndpoint, signal: AbortSignal): http.Agent {
  const isSecure = server.startsWith('https:');
  if (!proxy) return isSecure ? new https.Agent(KEEP_ALIVE) : new http.Agent(KEEP_ALIVE);
  // With the "h", the proxy resolves the server's name, as it does for kubectl.
  if (proxy.protocol === 'socks5:') return new SocksProxyAgent(proxy.href.replace(':', 'h:'), { keepAlive: true });
  return isSecure ? new HttpsProxyAgent(proxy, { keepAlive: true, signal }) : new HttpProxyAgent(proxy, { signal });
}

function tlsOptionsFor(endpoint: ApiEndpoint): https.RequestOptions & SecureContextOptions {
  const name = endpoint.serverName ?? socketHost(new URL(endpoint.server));
  return {
    ca: endpoint.ca,
    // As kubectl does, trust any certificate that is given as the CA, and not only a root.
    allowPartialTrustChain: true,
    rejectUnauthorized: !endpoint.skipsVerification,
    servername: isIP(name) ? '' : name,
    checkServerIdentity: (_host, certificate) => checkServerIdentity(name, certificate),
  };
}

/** HTTP to the API server, on connections that are kept open. */
export class Transport {
  readonly server: string;
  private readonly closing = new AbortController();
  private readonly agent: http.Agent;
  private readonly tls: https.RequestOptions;

  constructor(private readonly access: Access) {
    this.server = access.endpoint.server;
    setMaxListeners(0, this.closing.signal);
    this.agent = agentFor(access.endpoint, this.closing.signal);
    this.tls = tlsOptionsFor(access.endpoint);
  }

  async json<T>(request: ApiRequest): Promise<T> {
    return JSON.parse(await text(await this.open(request))) as T;
  }

  /** Sends a request, and returns the response for reading. With no signal, it has the usual timeout. */
  async open(request: ApiRequest, until?: AbortSignal): Promise<IncomingMessage> {
    // Get the credentials before the timeout starts, because an interactive login may take longer than a request.
    const options = await this.prepare();
    const signal = until ?? AbortSignal.timeout(REQUEST_TIMEOUT_MS);
    const url = new URL(this.server + request.path);
    for (const [name, value] of Object.entries(request.query ?? {})) {
      if (value !== undefined) url.searchParams.set(name, value);
    }
    const body = request.body === undefined ? undefined : Buffer.from(JSON.stringify(request.body));
    const headers = {
      ...options.headers,
      accept: 'application/json',
      ...(body && { 'content-type': request.contentType ?? 'application/json', 'content-length': body.length }),
    };
    let giveUp = (): void => undefined;
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      // A request that waits for a proxy has no socket yet, and so does not notice its signal.
      giveUp = () => reject(new Error('it did not answer in time'));
      signal.addEventListener('abort', giveUp);
      (url.protocol === 'https:' ? https : http)
        .request(url, { ...options, method: request.method, headers, signal }, resolve)
        .on('error', reject)
        .end(body);
    })
      .catch((cause: unknown) => Promise.reject(this.unreachable(cause)))
      .finally(() => signal.removeEventListener('abort', giveUp));
    if ((response.statusCode ?? 0) < 300) return response;
    throw await this.readError(request, response);
  }

  /** Returns the agent, TLS options and credentials for one request. */
  async prepare() {
    const { authorization, cert, key } = await this.access.login.credentials().catch((cause: unknown) => {
      // A file or a plugin that fails now may work at the next attempt.
      throw new CasementError('KubernetesUnreachable', errorMessage(cause), { cause });
    });
    const headers = { ...(authorization && { authorization }), ...this.access.impersonation, 'user-agent': 'casement' };
    return { ...this.tls, agent: this.agent, cert, key, headers };
  }

  unreachable(cause: unknown): CasementError {
    const { proxy } = this.access.endpoint;
    const way = proxy ? ` through the proxy ${proxy.host}` : '';
    const message = `Cannot reach Kubernetes at ${this.server}${way}: ${errorMessage(cause)}. Check the kubeconfig.`;
    return new CasementError('KubernetesUnreachable', message, { cause });
  }

  async readError(request: ApiRequest, response: IncomingMessage): Promise<KubeError> {
    const code = response.statusCode ?? 0;
    if (code === 401) this.access.login.forget();
    return new KubeError(code, parseStatus(await text(response)), `${request.method} ${request.path}`);
  }

  close(): void {
    this.agent.destroy();
    this.closing.abort();
  }
}

function parseStatus(body: string): ApiStatus {
  try {
    return JSON.parse(body) as ApiStatus;
  } catch {
    return { message: body.trim().slice(0, 200) };
  }
}
