import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import { collectDefaultMetrics } from 'prom-client';
import { CasementError, errorMessage } from '../model/util/errors.js';
import type { Metrics } from './metrics.js';

export interface Listen {
  host: string | undefined;
  port: number;
}

/** Serves probes and metrics, and returns a function that stops the server. No probe depends on another server. */
export async function serveEndpoints(listen: Listen, metrics: Metrics, isReady: () => boolean): Promise<() => void> {
  async function answer(path: string, response: ServerResponse): Promise<void> {
    if (path === '/metrics') {
      const { type, body } = await metrics.scrape();
      response.writeHead(200, { 'content-type': type }).end(body);
    } else if (path === '/readyz') response.writeHead(isReady() ? 200 : 503).end();
    else response.writeHead(path === '/healthz' ? 200 : 404).end();
  }
  // Process metrics begin only here, because measuring the event loop wakes an idle process 100 times a second.
  collectDefaultMetrics({ register: metrics.registry });
  const server = createServer(({ url = '' }, response) => {
    answer(url.replace(/\?.*/, ''), response).catch(() => response.writeHead(500).end());
  });
  await once(server.listen(listen), 'listening').catch((error: unknown) => {
    throw new CasementError('Usage', `Cannot listen on port ${listen.port}: ${errorMessage(error)}. Change --listen.`);
  });
  return () => server.close().closeAllConnections();
}
