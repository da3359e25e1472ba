import { homedir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import { Command, InvalidArgumentError, Option } from 'commander';
import { clusterTaskQueue } from '../../model/contract/names.js';
import { TASK_QUEUE_CONCURRENCY } from '../../model/contract/task-queues.js';
import { hasReason } from '../../model/util/errors.js';
import type { Listen } from '../../workers/endpoints.js';
import type { WorkerSetup } from '../../workers/worker.js';
import { numberBetween, usingCluster, withTemporal, type ClusterAndTemporalFlags } from '../common/options.js';

const RETRY_MS = 2000;
const LOG_LEVELS = ['debug', 'info', 'warn', 'error'];

interface ServiceFlags extends ClusterAndTemporalFlags {
  logLevel: string;
  listen?: Listen;
}

type WorkerFlags = ServiceFlags & Pick<WorkerSetup, 'cacheDir' | 'maxConnections' | 'maxUploads'> & { bridge: boolean };

interface Service extends Pick<WorkerSetup, 'cluster' | 'name' | 'log' | 'metrics' | 'signal'> {
  /** Marks the process as ready, and logs the message. */
  ready: (message: string) => void;
}

function parseListenAddress(text: string): Listen {
  const [, host, port] = /^(?:\[?(.*?)\]?:)?([0-9]{1,5})$/.exec(text) ?? [];
  if (Number(port) <= 65535) return { host: host === '' ? undefined : host, port: Number(port) };
  throw new InvalidArgumentError('Give HOST:PORT, or :PORT for every address.');
}

function limitOption(flag: string, what: string, variable: string): Option {
  const option = new Option(`${flag} <number>`, `how many ${what} this worker runs at once`);
  return option.env(variable).argParser(numberBetween(1, 9999));
}

function serviceCommand(name: string, description: string): Command {
  const level = new Option('--log-level <level>', 'the lowest level to log, as JSON lines on stderr');
  const listen = new Option('--listen <host:port>', 'serve /healthz, /readyz and /metrics on this address');
  return withTemporal(new Command(name).description(description))
    .addOption(level.choices(LOG_LEVELS).env('CASEMENT_LOG_LEVEL').default('info'))
    .addOption(listen.env('CASEMENT_LISTEN').argParser(parseListenAddress));
}

/** Connects to Temporal. With --listen it waits out an outage, since a pod in CrashLoopBackOff reports nothing. */
async function connect(flags: ServiceFlags, { cluster, log, metrics, signal }: Omit<Service, 'name' | 'ready'>) {
  const { connectDirectly } = await import('../../clients/temporal/connection.js');
  for (; !signal.aborted; await sleep(RETRY_MS, undefined, { signal }).catch(() => undefined)) {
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
function serve(flags: ServiceFlags, work: (service: Service) => Promise<unknown>): Promise<void> {
  return usingCluster(flags, async (cluster) => {
    const { pino, destination } = await import('pino');
    const { Metrics } = await import('../../workers/metrics.js');
    const { serveEndpoints } = await import('../../workers/endpoints.js');
    const { ClusterName } = await import('../../clients/temporal/cluster-name.js');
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
  });
}

async function bridge(service: Service): Promise<void> {
  const { runBridge } = await import('../../workers/bridge.js');
  const { Runs } = await import('../../clients/temporal/runs.js');
  await runBridge({ ...service, runs: new Runs(service.name.client, service.cluster.name) });
}

export function workerCommand(): Command {
  const cacheDir = join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'casement');
  const cache = new Option('--cache-dir <dir>', 'where downloaded artifacts are kept').env('CASEMENT_CACHE_DIR');
  const connections = limitOption('--max-connections', 'steps on hosts', 'CASEMENT_MAX_CONNECTIONS');
  const uploads = limitOption('--max-uploads', 'uploads of a release', 'CASEMENT_MAX_UPLOADS');
  return serviceCommand('worker', "run this cluster's workflows, and watch the cluster for changes")
    .option('--no-bridge', 'do not watch the cluster; "casement bridge" must do that')
    .addOption(cache.default(cacheDir, '~/.cache/casement'))
    .addOption(connections.default(TASK_QUEUE_CONCURRENCY.hosts))
    .addOption(uploads.default(TASK_QUEUE_CONCURRENCY.uploads))
    .action((flags: WorkerFlags) =>
      serve(flags, async (service) => {
        const { runWorker } = await import('../../workers/worker.js');
        const { cacheDir, maxConnections, maxUploads } = flags;
        const onReady = () => service.ready('Worker is ready');
        const worker = runWorker({ ...service, temporal: flags, cacheDir, maxConnections, maxUploads, onReady });
        await Promise.all([worker, flags.bridge && bridge(service)]);
      }),
    );
}

export function bridgeCommand(): Command {
  return serviceCommand('bridge', 'watch the cluster, and wake its reconciler').action((flags: ServiceFlags) =>
    serve(flags, (service) => {
      service.ready('Bridge is ready');
      return bridge(service);
    }),
  );
}
