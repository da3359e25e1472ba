import type { Client } from '@temporalio/client';
import { taskQueueOf } from '../../model/contract/names.js';
import { parseIdentity, type WorkerId } from '../../model/workers/worker-id.js';

const ANSWER_MS = 5000;
/** A worker's poll lasts a minute, and Temporal remembers a worker that has gone for five. */
const SILENCE_MS = 90_000;

/** Of the workers that have lately polled a task queue. */
export async function identitiesOn(client: Client, taskQueue: string): Promise<string[]> {
  const request = { namespace: client.options.namespace, taskQueue: { name: taskQueue } };
  const { pollers } = await client.withDeadline(Date.now() + ANSWER_MS, () =>
    client.workflowService.describeTaskQueue(request),
  );
  return pollers
    .filter(({ lastAccessTime }) => Date.now() - Number(lastAccessTime?.seconds) * 1000 < SILENCE_MS)
    .map(({ identity }) => identity ?? '');
}

/** One of Casement 0.1 is `undefined`. */
export async function pollersOf(client: Client, taskQueue: string): Promise<(WorkerId | undefined)[]> {
  return (await identitiesOn(client, taskQueue)).map(parseIdentity);
}

export const workersOf = (client: Client, cluster: string) => pollersOf(client, taskQueueOf(cluster));

export async function hasWorker(client: Client, cluster: string): Promise<boolean> {
  return (await workersOf(client, cluster)).length > 0;
}
