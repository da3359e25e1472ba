import { homedir } from 'node:os';
import { join } from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import { TASK_QUEUE_CONCURRENCY } from '../../model/contract/task-queues.js';
import type { ServiceFlags } from '../../workers/service.js';
import type { WorkerFlags } from '../../workers/worker.js';
import { numberBetween, usingCluster, withTemporal, type ClusterFlags } from '../common/options.js';

const LOG_LEVELS = ['debug', 'info', 'warn', 'error'];

function parseListenAddress(text: string) {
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

async function work(flags: ClusterFlags & WorkerFlags & { bridge: boolean }): Promise<void> {
  const { serve } = await import('../../workers/service.js');
  const { runWorker } = await import('../../workers/worker.js');
  const { runBridge } = await import('../../workers/bridge.js');
  await usingCluster(flags, (cluster) =>
    serve(cluster, flags, (service) => Promise.all([runWorker(service, flags), flags.bridge && runBridge(service)])),
  );
}

async function bridge(flags: ClusterFlags & ServiceFlags): Promise<void> {
  const { serve } = await import('../../workers/service.js');
  const { runBridge } = await import('../../workers/bridge.js');
  await usingCluster(flags, (cluster) =>
    serve(cluster, flags, (service) => {
      service.ready('Bridge is ready');
      return runBridge(service);
    }),
  );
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
    .action(work);
}

export function bridgeCommand(): Command {
  return serviceCommand('bridge', 'watch the cluster, and wake its reconciler').action(bridge);
}
