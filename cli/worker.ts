import { homedir } from 'node:os';
import { join } from 'node:path';
import type { Client } from '@temporalio/client';
import { Command, Option } from 'commander';
import type { Logger } from 'pino';
import type { Cluster } from '../clients/cluster/cluster.js';
import { taskQueueOf } from '../model/names.js';
import { usingCluster, withTemporal, type EngineFlags } from './options.js';

interface ServiceFlags extends EngineFlags {
  logLevel: string;
}

interface Service {
  cluster: Cluster;
  client: Client;
  log: Logger;
  signal: AbortSignal;
}

function serviceCommand(name: string, description: string): Command {
  const level = new Option('--log-level <level>', 'of the JSON lines on stderr').choices([
    'debug',
    'info',
    'warn',
    'error',
  ]);
  return withTemporal(new Command(name).description(description)).addOption(
    level.env('CASEMENT_LOG_LEVEL').default('info'),
  );
}

/** Connects to both servers, so that a wrong address fails at once, and runs until SIGINT or SIGTERM. */
function serve(flags: ServiceFlags, work: (service: Service) => Promise<unknown>): Promise<void> {
  return usingCluster(flags, async (cluster) => {
    const [{ pino, destination }, { connectTemporal }] = await Promise.all([
      import('pino'),
      import('../clients/temporal/connection.js'),
    ]);
    const log = pino({ level: flags.logLevel, base: { cluster: cluster.name } }, destination({ dest: 2, sync: true }));
    await cluster.settings.clusterId();
    const client = await connectTemporal(flags);
    const stop = new AbortController();
    for (const name of ['SIGINT', 'SIGTERM']) process.once(name, () => stop.abort());
    try {
      await work({ cluster, client, log, signal: stop.signal });
    } finally {
      stop.abort();
      await client.connection.close();
    }
  });
}

async function bridge({ cluster, client, log, signal }: Service): Promise<void> {
  const [{ runBridge }, { Runs }] = await Promise.all([
    import('../workers/bridge.js'),
    import('../clients/temporal/runs.js'),
  ]);
  await runBridge(cluster, new Runs(client, cluster.name), log, signal);
}

export function workerCommand(): Command {
  const cacheDir = join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'casement');
  const cache = new Option('--cache-dir <dir>', 'where downloaded artifacts are kept').env('CASEMENT_CACHE_DIR');
  return serviceCommand('worker', "run this cluster's workflows, and watch the cluster for changes")
    .option('--no-bridge', 'leave the watching to "casement bridge"')
    .addOption(cache.default(cacheDir, '~/.cache/casement'))
    .action((flags: ServiceFlags & { bridge: boolean; cacheDir: string }) =>
      serve(flags, async (service) => {
        const { runWorker } = await import('../workers/worker.js');
        const onReady = () => service.log.info({ taskQueue: taskQueueOf(flags.cluster) }, 'Worker is ready');
        const worker = runWorker({ ...service, temporal: flags, cacheDir: flags.cacheDir, onReady });
        await Promise.all([worker, flags.bridge && bridge(service)]);
      }),
    );
}

export function bridgeCommand(): Command {
  return serviceCommand('bridge', 'watch the cluster, and wake its reconciler').action((flags: ServiceFlags) =>
    serve(flags, (service) => {
      service.log.info('Bridge is ready');
      return bridge(service);
    }),
  );
}
