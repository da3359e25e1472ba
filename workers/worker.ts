import { setFlagsFromString } from 'node:v8';
import { NativeConnection, Runtime, type LogMetadata, type Logger as TemporalLogger } from '@temporalio/worker';
import type { Logger } from 'pino';
import { createActivities } from '../activities/index.js';
import { createPoolActivities } from '../activities/pools/index.js';
import { ArtifactCache } from '../clients/artifacts/cache.js';
import type { Cluster } from '../clients/cluster/cluster.js';
import { Kube } from '../clients/kube/client.js';
import type { ManagementFlags } from '../clients/pools/management.js';
import { Pools } from '../clients/pools/pools.js';
import type { ClusterName } from '../clients/temporal/cluster-name.js';
import { temporalOptions, type TemporalFlags } from '../clients/temporal/connection.js';
import { Runs } from '../clients/temporal/runs.js';
import { ensureSearchAttributes, REGISTER_COMMAND } from '../clients/temporal/search-attributes.js';
import { clusterTaskQueue } from '../model/contract/names.js';
import { TASK_QUEUE_CONCURRENCY } from '../model/contract/task-queues.js';
import { isUnmarkedChild } from '../model/workers/takeover.js';
import { readBuild } from './build.js';
import { instrumentActivities } from './instrument-activities.js';
import { Leadership } from './leadership.js';
import type { Metrics } from './metrics.js';
import { runPoolCleanup } from './pool-cleanup.js';
import { createWorkers, runUntil } from './task-queues.js';

export interface WorkerSetup {
  cluster: Cluster;
  name: ClusterName;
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
      // Activity-only workers log this at every start.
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
  const { cluster, name, temporal, cacheDir, log, metrics, signal, onReady } = setup;
  const [{ client }, build] = [name, readBuild()];
  const self = { cluster: name.key, build: build.id };
  const leadership = new Leadership({ cluster, name, self, log, signal });
  await leadership.begin();
  // By default V8 lets garbage grow to three times what is in use before it collects any.
  setFlagsFromString('--heap-growing-percent=30');
  // Unless they are forwarded, the native library's messages go to stderr as coloured text.
  const logging = { filter: { core: 'WARN', other: 'WARN' }, forward: {} } as const;
  Runtime.install({ logger: temporalLogger(log), shutdownSignals: [], telemetryOptions: { logging } });
  if (!(await ensureSearchAttributes(client))) log.warn(`Runs cannot be searched by host until: ${REGISTER_COMMAND}`);
  const options = temporalOptions(temporal);
  const connection = await NativeConnection.connect(options.connection);
  const runs = new Runs(client, cluster.name);
  // A lost wake-up only delays the reconciler, so errors are ignored.
  cluster.settings.openShift.watch(signal, () => void runs.wakeReconciler().catch(() => undefined));
  // This is checked for each run, because Temporal's database may be replaced while the worker runs.
  const searchable = () => ensureSearchAttributes(client);
  const artifacts = new ArtifactCache(cacheDir);
  const management = temporal.managementKubeconfig ? Kube.load(temporal.managementKubeconfig) : undefined;
  const pools = new Pools(cluster, management);
  const activities = {
    ...createActivities({ cluster, runs, artifacts, log, searchable }),
    ...createPoolActivities({ pools, runs, log, searchable }),
  };
  const workersSetup = {
    connection,
    namespace: options.namespace,
    taskQueue: clusterTaskQueue(cluster.name),
    self,
    workflowCode: build.workflowCode,
    owns: async (memo?: Record<string, unknown>, parentId?: string) =>
      !isUnmarkedChild(cluster.name, memo, parentId) && name.owns(memo),
    activities: instrumentActivities(activities, metrics, log),
    shutdownGraceTime: '2s',
  } as const;
  const concurrency = { ...TASK_QUEUE_CONCURRENCY, hosts: setup.maxConnections, uploads: setup.maxUploads };

  /** Does the cluster's work until another build takes over, or the worker stops. */
  async function work(): Promise<void> {
    const superseded = new AbortController();
    const working = AbortSignal.any([signal, superseded.signal]);
    await runUntil(await createWorkers(workersSetup, concurrency), () => {
      onReady();
      return Promise.all([
        leadership.lead(working).finally(() => superseded.abort()),
        runPoolCleanup(pools, runs, log, working),
      ]);
    });
    if (signal.aborted) await leadership.end();
  }

  async function workOrStandBy(): Promise<void> {
    for (await work(); !signal.aborted; await work()) if (!(await leadership.standBy())) return;
  }

  try {
    await Promise.all([cluster.startCaches(signal), workOrStandBy()]);
  } finally {
    management?.close();
    await connection.close();
  }
}
