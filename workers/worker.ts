import { fileURLToPath } from 'node:url';
import { setFlagsFromString } from 'node:v8';
import type { Client } from '@temporalio/client';
import { NativeConnection, Runtime, type LogMetadata, type Logger as TemporalLogger } from '@temporalio/worker';
import type { Logger } from 'pino';
import { createActivities } from '../activities/index.js';
import { createPoolActivities } from '../activities/pools/index.js';
import { ArtifactCache } from '../clients/artifacts/cache.js';
import type { Cluster } from '../clients/cluster/cluster.js';
import { Kube } from '../clients/kube/client.js';
import { listByWatching } from '../clients/kube/reads.js';
import type { ManagementFlags } from '../clients/pools/management.js';
import { Pools } from '../clients/pools/pools.js';
import { PoolRuns } from '../clients/pools/runs.js';
import { temporalOptions, type TemporalFlags } from '../clients/temporal/connection.js';
import { Runs } from '../clients/temporal/runs.js';
import { ensureSearchAttributes, REGISTER_COMMAND } from '../clients/temporal/search-attributes.js';
import { LANE_WIDTHS } from '../model/lanes.js';
import { taskQueueOf } from '../model/names.js';
import { createWorkers, runUntil } from './lanes.js';
import type { Metrics } from './metrics.js';
import { observed } from './observed.js';
import { keepPools } from './pool-keeper.js';

export interface WorkerSetup {
  cluster: Cluster;
  client: Client;
  /** The command's flags. */
  temporal: TemporalFlags & ManagementFlags;
  cacheDir: string;
  maxConnections: number;
  maxUploads: number;
  log: Logger;
  metrics: Metrics;
  /** Aborts to hand the work over and stop. */
  signal: AbortSignal;
  onReady: () => void;
}

function temporalLogger(log: Logger): TemporalLogger {
  const at =
    (level: 'debug' | 'warn' | 'error') =>
    (message: string, meta: LogMetadata = {}) => {
      const error: unknown = meta.error;
      // The lanes for activities alone say this at each start.
      const isExpected = message.startsWith('No workflows registered');
      log[isExpected ? 'debug' : level](
        { ...meta, taskToken: undefined, error: error instanceof Error ? error.message : error },
        message,
      );
    };
  const levels = { TRACE: at('debug'), DEBUG: at('debug'), INFO: at('debug'), WARN: at('warn'), ERROR: at('error') };
  const { TRACE: trace, DEBUG: debug, INFO: info, WARN: warn, ERROR: error } = levels;
  return { log: (level, message, meta) => levels[level](message, meta), trace, debug, info, warn, error };
}

export async function runWorker(setup: WorkerSetup) {
  const { cluster, client, temporal, cacheDir, log, metrics, signal, onReady } = setup;
  // By default V8 lets garbage grow to three times what is in use before it collects any.
  setFlagsFromString('--heap-growing-percent=30');
  // Unless they are forwarded, the native library's messages go to stderr as coloured text.
  const logging = { filter: { core: 'WARN', other: 'WARN' }, forward: {} } as const;
  Runtime.install({ logger: temporalLogger(log), shutdownSignals: [], telemetryOptions: { logging } });
  if (!(await ensureSearchAttributes(client))) log.warn(`Runs cannot be searched by host until: ${REGISTER_COMMAND}`);
  const options = temporalOptions(temporal);
  const connection = await NativeConnection.connect(options.connection);
  const runs = new Runs(client, cluster.name);
  // A wake-up that is lost costs only time.
  cluster.settings.openShift.list = listByWatching(signal, () => void runs.wakeReconciler().catch(() => undefined));
  // Asked for each run, since Temporal's database may be replaced under a running worker.
  const searchable = () => ensureSearchAttributes(client);
  const artifacts = new ArtifactCache(cacheDir);
  const management = temporal.managementKubeconfig ? Kube.load(temporal.managementKubeconfig) : undefined;
  const [pools, poolRuns] = [new Pools(cluster, management), new PoolRuns(client, cluster.name)];
  const activities = {
    ...createActivities({ cluster, runs, artifacts, log, searchable }),
    ...createPoolActivities({ pools, poolRuns, runs, log, searchable }),
  };
  const workers = await createWorkers(
    {
      connection,
      namespace: options.namespace,
      taskQueue: taskQueueOf(cluster.name),
      workflowBundle: { codePath: fileURLToPath(new URL('workflow-bundle.js', import.meta.url)) },
      activities: observed(activities, metrics, log),
      shutdownGraceTime: '2s',
    },
    { ...LANE_WIDTHS, hosts: setup.maxConnections, uploads: setup.maxUploads },
  );
  try {
    await runUntil(workers, async () => {
      onReady();
      await Promise.all([cluster.follow(signal), keepPools(pools, poolRuns, log, signal)]);
    });
  } finally {
    management?.close();
    await connection.close();
  }
}
