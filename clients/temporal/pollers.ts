import type { Client } from '@temporalio/client';
import { clusterTaskQueue } from '../../model/contract/names.js';
import { parseIdentity, type WorkerId } from '../../model/workers/worker-id.js';

const CALL_TIMEOUT_MS = 5000;
/** A worker silent for this long is gone. A poll lasts a minute, but Temporal lists a dead worker for five. */
const SILENCE_MS = 90_000;

export async function listPollerIdentities(client: Client, taskQueue: string): Promise<string[]> {
  const request = { namespace: client.options.namespace, taskQueue: { name: taskQueue } };
  const { pollers } = await client.withDeadline(Date.now() + CALL_TIMEOUT_MS, () =>
    client.workflowService.describeTaskQueue(request),
  );
  return pollers
    .filter(({ lastAccessTime }) => Date.now() - Number(lastAccessTime?.seconds) * 1000 < SILENCE_MS)
    .map(({ identity }) => identity ?? '');
}

/** Lists a cluster's workers. A worker of Casement 0.1 appears as `undefined`. */
export async function listWorkers(client: Client, cluster: string): Promise<(WorkerId | undefined)[]> {
  return (await listPollerIdentities(client, clusterTaskQueue(cluster))).map(parseIdentity);
}

export const hasWorker = async (client: Client, cluster: string) => (await listWorkers(client, cluster)).length > 0;
