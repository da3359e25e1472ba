// The connections to one API server: its TLS, and any proxy on the way.

import http from 'node:http';
import https from 'node:https';
import { isIP } from 'node:net';
import { checkServerIdentity, type SecureContextOptions } from 'node:tls';
import { HttpProxyAgent } from 'http-proxy-agent';
import { HttpsProxyAgent } from 'https-proxy-agent';
import { SocksProxyAgent } from 'socks-proxy-agent';
import { socketHost } from '../../model/release/proxy.js';

const KEEP_ALIVE = { keepAlive: true, timeout: 30_000 };

export interface ApiEndpoint {
  /** A URL with no slash at its end. */
  server: string;
  ca?: Buffer | string;
  serverName?: string;
  skipsVerification?: boolean;
  proxy?: URL;
}

/** Builds the agent. The signal ends connections that still wait for a proxy, which `destroy` does not. */
export function agentFor({ server, proxy }: ApiEndpoint, signal: AbortSignal): http.Agent {
  const isSecure = server.startsWith('https:');
  if (!proxy) return isSecure ? new https.Agent(KEEP_ALIVE) : new http.Agent(KEEP_ALIVE);
  // With the "h", the proxy resolves the server's name, as it does for kubectl.
  if (proxy.protocol === 'socks5:') return new SocksProxyAgent(proxy.href.replace(':', 'h:'), { keepAlive: true });
  return isSecure ? new HttpsProxyAgent(proxy, { keepAlive: true, signal }) : new HttpProxyAgent(proxy, { signal });
}

export function tlsOptionsFor(endpoint: ApiEndpoint): https.RequestOptions & SecureContextOptions {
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
