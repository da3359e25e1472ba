import { join } from 'node:path';
import { ApplicationFailure, Context } from '@temporalio/activity';
import type { Client } from '@temporalio/client';
import { pino } from 'pino';
import { createActivities } from '../../activities/index.js';
import { ArtifactCache } from '../../clients/artifacts/cache.js';
import { Cluster } from '../../clients/cluster/cluster.js';
import { Kube } from '../../clients/kube/client.js';
import { Pools } from '../../clients/pools/pools.js';
import { ClusterName } from '../../clients/temporal/cluster-name.js';
import { Runs } from '../../clients/temporal/runs.js';
import type { Lab } from './lab.js';
import { sdkLog, startSdkWorker } from './sdk.js';

/**
 * A worker with the product's own activities, which loses the first outcome of each one that concerns this host, as
 * a worker does that dies just after the effect. Temporal then runs the activity again.
 */
export async function startStumblingWorker(lab: Lab, client: Client, { address }: { address: string }) {
  const { KUBECONFIG, TEMPORAL_ADDRESS, CASEMENT_CLUSTER, CASEMENT_NAMESPACE } = lab.info.workerEnv;
  const kube = Kube.load(KUBECONFIG);
  const [cluster, stopped] = [new Cluster(kube, CASEMENT_CLUSTER, CASEMENT_NAMESPACE), new AbortController()];
  void cluster.startCaches(stopped.signal);
  const name = await ClusterName.of(cluster, client);
  const activities = createActivities({
    cluster,
    pools: new Pools(cluster),
    runs: new Runs(name.client, CASEMENT_CLUSTER),
    artifacts: new ArtifactCache(join(lab.dir, 'stumbling-cache')),
    log: pino({ level: 'debug' }, { write: (line) => sdkLog.push(line) }),
    searchable: () => Promise.resolve(false),
  });
  const lost = new Set<string>();
  const repeated = new Set<string>();

  const stumbling =
    (name: string, activity) =>
    async (...args) => {
      if (!args.flat().some((arg) => arg?.host === address)) return activity(...args);
      const { workflowExecution, activityId } = Context.current().info;
      const call = `${workflowExecution?.runId}/${activityId}`;
      if (lost.has(call)) {
        repeated.add(name);
        return activity(...args);
      }
      // A final failure is an outcome too. Any other is tried again anyway, and may have had no effect yet.
      await activity(...args).catch((error: unknown) => {
        if (!(error instanceof ApplicationFailure && error.nonRetryable)) throw error;
      });
      lost.add(call);
      throw ApplicationFailure.create({ message: `The outcome of ${name} was lost`, nextRetryDelay: 1 });
    };

  const wrapped = Object.entries(activities).map(([name, activity]) => [name, stumbling(name, activity)]);
  const stop = await startSdkWorker(TEMPORAL_ADDRESS, Object.fromEntries(wrapped), name.key);
  return {
    neverRepeated: () => Object.keys(activities).filter((name) => !repeated.has(name)),
    stop: () =>
      stop().finally(() => {
        stopped.abort();
        kube.close();
      }),
  };
}
