import http, { type IncomingMessage, type RequestOptions } from 'node:http';
import https from 'node:https';
import type { ProxyRoute } from './proxy.js';

const DEFAULT_STALL_TIMEOUT_MS = 60_000;
const HEADERS = { 'user-agent': 'casement', 'accept-encoding': 'identity' };

export interface ReadOptions {
  signal?: AbortSignal;
  /** How long a server may stay silent. A slow download that keeps moving has no deadline. */
  stallTimeoutMs?: number;
}

// Sends a GET. It does not use fetch, which unpacks a .tar.gz that a mirror labels `Content-Encoding: gzip`, and so
// changes the checksum.
export function get(url: URL, options: ReadOptions, route?: ProxyRoute): Promise<IncomingMessage> {
  const { signal, stallTimeoutMs = DEFAULT_STALL_TIMEOUT_MS } = options;
  signal?.throwIfAborted();
  return new Promise((resolve, reject) => {
    let response: IncomingMessage | undefined;
    const request = (url.protocol === 'https:' ? https.get : sendWhenConnected)(
      url,
      { signal, timeout: stallTimeoutMs, headers: HEADERS, ...route?.options },
      (received) => {
        const refusal = route?.findProxyRefusal(received.statusCode);
        if (!refusal) return resolve((response = received));
        received.destroy();
        reject(refusal);
      },
    );
    route?.watch(request, stallTimeoutMs, signal);
    request.on('error', (error) => reject(route?.findProxyError(error) ?? error));
    request.on('timeout', () => (response ?? request).destroy(new Error(`no data for ${stallTimeoutMs / 1000}s`)));
  });
}

/** Sends only once connected. With DEBUG set, http-proxy-agent prints a queued request, with the proxy's password. */
function sendWhenConnected(url: URL, options: RequestOptions, onResponse: (response: IncomingMessage) => void) {
  const request = http.request(url, options, onResponse);
  return request.once('socket', () => request.end());
}
