import type { ClientRequest } from 'node:http';
import type { RequestOptions } from 'node:https';
import { checkServerIdentity } from 'node:tls';
import { HttpProxyAgent } from 'http-proxy-agent';
import { HttpsProxyAgent } from 'https-proxy-agent';
import { socketHost, type DownloadProxy } from '../../model/release/proxy.js';
import { CasementError } from '../../model/util/errors.js';
import { describeFailure, isRetryableStatus } from './failure.js';

/** Routes one request through a proxy, and tells the proxy's failures from the server's. */
export class ProxyRoute {
  readonly options: RequestOptions;
  readonly label: string;
  private readonly connection = new AbortController();
  private reached = false;
  private tunnelStatus?: number;

  constructor(
    private readonly proxy: DownloadProxy,
    private readonly url: URL,
  ) {
    const { origin, variable, credentials } = proxy;
    this.label = `the proxy ${origin} from ${variable}`;
    // Send the credentials as a header, because the agents print their URL when DEBUG is set.
    const headers = credentials
      ? { 'Proxy-Authorization': `Basic ${Buffer.from(credentials).toString('base64')}` }
      : {};
    const settings = { headers, signal: this.connection.signal };
    this.options = {
      agent: url.protocol === 'https:' ? new HttpsProxyAgent(origin, settings) : new HttpProxyAgent(origin, settings),
      // In a tunnel to an IP address, Node would otherwise compare the certificate with the proxy's name.
      checkServerIdentity: (_host, certificate) => checkServerIdentity(socketHost(url), certificate),
    };
  }

  /** Limits the wait for the proxy. Until then the request has no socket, and ignores its timeout and signal. */
  watch(request: ClientRequest, timeoutMs: number, signal?: AbortSignal): void {
    const hangUp = () => this.connection.abort();
    const timer = setTimeout(hangUp, timeoutMs);
    const stopWaiting = () => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', hangUp);
    };
    signal?.addEventListener('abort', hangUp);
    request.once('error', stopWaiting).once('proxyConnect', ({ statusCode }: { statusCode?: number }) => {
      stopWaiting();
      this.reached = true;
      this.tunnelStatus = statusCode;
    });
  }

  /** Returns the proxy's error, if the proxy caused the request to fail. */
  findProxyError(error: Error): CasementError | undefined {
    if (this.reached) return this.findProxyRefusal();
    const why = this.connection.signal.aborted ? 'it does not answer' : describeFailure(error);
    const message = `${this.label} cannot be reached (${why}). Correct the variable, or ${this.exempt}.`;
    return new CasementError('ProxyUnreachable', message);
  }

  /** Returns an error if the proxy refused. Its response looks like the server's, and must not be followed as one. */
  findProxyRefusal(responseStatus?: number): CasementError | undefined {
    const status = this.tunnelStatus ?? (responseStatus === 407 ? 407 : 200);
    if (status === 200) return undefined;
    if (status === 407) {
      const what = this.proxy.credentials ? 'refuses the user and password' : 'asks for a user and password';
      const remedy = 'Give them in the variable as http://USER:PASSWORD@HOST:PORT; only Basic authentication works.';
      return new CasementError('ProxyRefused', `${this.label} ${what} (HTTP 407). ${remedy}`);
    }
    const message = `${this.label} does not connect to ${this.url.host} (HTTP ${status}).`;
    return new CasementError('ProxyRefused', `${message} Have the proxy allow it, or ${this.exempt}.`, {
      retryable: isRetryableStatus(status),
    });
  }

  private get exempt(): string {
    return `add ${socketHost(this.url)} to NO_PROXY`;
  }
}
