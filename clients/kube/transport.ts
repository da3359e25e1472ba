import type { IncomingMessage } from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import type { KubeConfig } from '@kubernetes/client-node';
import { CasementError, messageOf } from '../../model/errors.js';
import { KubeError, type ApiStatus } from './errors.js';

const REQUEST_TIMEOUT_MS = 20_000;

export interface ApiRequest {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: string;
  query?: Record<string, string | undefined>;
  body?: unknown;
  contentType?: string;
}

/**
 * HTTP to the API server, with the client library's authentication. Its generated calls are not used because they
 * open a connection each, have no timeout, and turn timestamps into Dates in lists but not in watches.
 */
export class Transport {
  private readonly agent = new https.Agent({ keepAlive: true, timeout: 30_000 });
  readonly server: string;

  constructor(private readonly config: KubeConfig) {
    const server = config.getCurrentCluster()?.server;
    if (!server?.startsWith('https://')) {
      throw new CasementError('NoCluster', 'No Kubernetes cluster is configured. Set KUBECONFIG or pass --kubeconfig.');
    }
    this.server = server.replace(/\/+$/, '');
  }

  async json<T>(request: ApiRequest): Promise<T> {
    const response = await this.open(request, AbortSignal.timeout(REQUEST_TIMEOUT_MS));
    return JSON.parse(await text(response)) as T;
  }

  async open(request: ApiRequest, signal: AbortSignal): Promise<IncomingMessage> {
    const response = await this.send(request, signal).catch((cause: unknown) => {
      const message = `Cannot reach Kubernetes at ${this.server}: ${messageOf(cause)}. Check the kubeconfig.`;
      throw new CasementError('KubernetesUnreachable', message, { transient: true, cause });
    });
    const code = response.statusCode ?? 0;
    if (code < 300) return response;
    throw new KubeError(code, parseStatus(await text(response)), `${request.method} ${request.path}`);
  }

  close(): void {
    this.agent.destroy();
  }

  private async send(request: ApiRequest, signal: AbortSignal): Promise<IncomingMessage> {
    const url = new URL(this.server + request.path);
    for (const [name, value] of Object.entries(request.query ?? {})) {
      if (value !== undefined) url.searchParams.set(name, value);
    }
    const body = request.body === undefined ? undefined : Buffer.from(JSON.stringify(request.body));
    const headers = {
      accept: 'application/json',
      'user-agent': 'casement',
      ...(body && { 'content-type': request.contentType ?? 'application/json', 'content-length': body.length }),
    };
    const options: https.RequestOptions = { method: request.method, headers, signal };
    await this.config.applyToHTTPSOptions(options);
    if (!this.config.getCurrentCluster()?.proxyUrl) options.agent = this.agent;
    return new Promise((resolve, reject) => https.request(url, options, resolve).on('error', reject).end(body));
  }
}

function parseStatus(body: string): ApiStatus {
  try {
    return JSON.parse(body) as ApiStatus;
  } catch {
    return { message: body.trim().slice(0, 200) };
  }
}
