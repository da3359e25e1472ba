import { setMaxListeners } from 'node:events';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { CasementError, errorMessage } from '../../model/util/errors.js';
import type { Access } from './access.js';
import { KubeError, type ApiStatus } from './errors.js';
import { agentFor, tlsOptionsFor } from './route.js';

export const REQUEST_TIMEOUT_MS = 20_000;

export interface ApiRequest {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: string;
  query?: Record<string, string | undefined>;
  body?: unknown;
  contentType?: string;
}

export type Prepared = Omit<https.RequestOptions, 'headers'> & { headers: http.OutgoingHttpHeaders };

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
    // Get the credentials before the timeout starts, because an interactive login may take longer than a request.
    const options = await this.prepare();
    return JSON.parse(await text(await this.send(request, options, AbortSignal.timeout(REQUEST_TIMEOUT_MS)))) as T;
  }

  async open(request: ApiRequest, signal: AbortSignal): Promise<IncomingMessage> {
    return this.send(request, await this.prepare(), signal);
  }

  /** Returns the agent, TLS options and credentials for one request. */
  async prepare(): Promise<Prepared> {
    const { headers, cert, key } = await this.access.login.credentials().catch((cause: unknown) => {
      // A file or a plugin that fails now may work at the next attempt.
      throw new CasementError('KubernetesUnreachable', errorMessage(cause), { cause });
    });
    return { ...this.tls, agent: this.agent, cert, key, headers: { ...headers, 'user-agent': 'casement' } };
  }

  unreachable(cause: unknown): CasementError {
    const { proxy } = this.access.endpoint;
    const way = proxy ? ` through the proxy ${proxy.host}` : '';
    const message = `Cannot reach Kubernetes at ${this.server}${way}: ${errorMessage(cause)}. Check the kubeconfig.`;
    return new CasementError('KubernetesUnreachable', message, { cause });
  }

  async refusal(request: ApiRequest, response: IncomingMessage): Promise<KubeError> {
    const code = response.statusCode ?? 0;
    if (code === 401) this.access.login.forget();
    return new KubeError(code, parseStatus(await text(response)), `${request.method} ${request.path}`);
  }

  close(): void {
    this.agent.destroy();
    this.closing.abort();
  }

  private async send(request: ApiRequest, options: Prepared, signal: AbortSignal): Promise<IncomingMessage> {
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
    throw await this.refusal(request, response);
  }
}

function parseStatus(body: string): ApiStatus {
  try {
    return JSON.parse(body) as ApiStatus;
  } catch {
    return { message: body.trim().slice(0, 200) };
  }
}
