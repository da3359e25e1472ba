// What the worker's and the bridge's processes share: the log, the probes, the connection to Temporal, and stopping.

import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import type { ListenOptions } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import { destination, pino, type Logger } from 'pino';
import { collectDefaultMetrics } from 'prom-client';
import type { Cluster } from '../clients/cluster/cluster.js';
import { ClusterName } from '../clients/temporal/cluster-name.js';
import { connectDirectly, type TemporalFlags } from '../clients/temporal/connection.js';
import { clusterTaskQueue } from '../model/contract/names.js';
import { CasementError, errorMessage, hasReason } from '../model/util/errors.js';
import { Metrics } from './metrics.js';

const RETRY_MS = 2000;

export interface ServiceFlags extends TemporalFlags {
  logLevel: string;
  listen?: ListenOptions;
}

export interface Service {
  cluster: Cluster;
  name: ClusterName;
  log: Logger;
  metrics: Metrics;
  /** Aborts to hand the work over and stop. */
  signal: AbortSignal;
  /** Marks the process as ready, and logs the message. */
  ready: (message: string) => void;
}

/** Sleeps, and returns false if the signal aborts. */
export const sleepOrAbort = (ms: number, signal: AbortSignal) => sleep(ms, true, { signal }).catch(() => false);

/** Serves probes and metrics, and returns a function that stops the server. No probe depends on another server. */
async function serveEndpoints(listen: ListenOptions, metrics: Metrics, isReady: () => boolean) {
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

/** Connects to Temporal. With --listen it waits out an outage, since a pod in CrashLoopBackOff reports nothing. */
async function connect(flags: ServiceFlags, { cluster, log, metrics, signal }: Omit<Service, 'name' | 'ready'>) {
  for (; !signal.aborted; await sleepOrAbort(RETRY_MS, signal)) {
    try {
      return await connectDirectly(flags);
    } catch (error) {
      if (!flags.listen || !hasReason(error, 'TemporalUnreachable')) throw error;
      metrics.temporalUp.set({ cluster: cluster.name }, 0);
      log.error({ reason: error.reason }, error.message);
    }
  }
  return undefined;
}

/** Connects to both servers, so that a wrong address fails at once, and runs until SIGINT or SIGTERM. */
export async function serve(cluster: Cluster, flags: ServiceFlags, work: (service: Service) => Promise<unknown>) {
  const log = pino({ level: flags.logLevel, base: { cluster: cluster.name } }, destination({ dest: 2, sync: true }));
  await cluster.settings.clusterId();
  let client: Client | undefined;
  const stop = new AbortController();
  const { signal } = stop;
  for (const name of ['SIGINT', 'SIGTERM']) process.once(name, () => stop.abort());
  const metrics = new Metrics(cluster);
  let isReady = false;
  const ready = (message: string) => {
    isReady = true;
    log.info({ taskQueue: clusterTaskQueue(cluster.name) }, message);
  };
  const closeEndpoints =
    flags.listen && (await serveEndpoints(flags.listen, metrics, () => isReady && !signal.aborted));
  try {
    client = await connect(flags, { cluster, log, metrics, signal });
    const name = client && (await ClusterName.of(cluster, client));
    if (name) await work({ cluster, name, log, metrics, ready, signal });
  } finally {
    closeEndpoints?.();
    stop.abort();
    await client?.connection.close();
  }
}
