// For tests that use Temporal's SDK in their own process.

import { once } from 'node:events';
import type { Client } from '@temporalio/client';
import { DefaultLogger, NativeConnection, Runtime } from '@temporalio/worker';
import { CLUSTER } from '../../lab/names.js';
import { HOST_WORKFLOWS, hostWorkflowId, clusterTaskQueue, type HostAction } from '../../model/contract/names.js';
import { readBuild, createWorkers, runUntil } from '../../workers/task-queues.js';

const BUILT = new URL('../../dist/workers/', import.meta.url);

/** What the SDK would have printed. */
export const sdkLog: unknown[] = [];
let isInstalled = false;

/** A process has one runtime, which must be set up before its first use. */
export function captureSdkLog(): void {
  if (isInstalled) return;
  Runtime.install({
    logger: new DefaultLogger('WARN', (entry) => sdkLog.push(entry)),
    telemetryOptions: { logging: { filter: { core: 'WARN', other: 'WARN' }, forward: {} } },
    shutdownSignals: [],
  });
  isInstalled = true;
}

/** Runs the built workflows with these activities. Gives the function that stops the worker. */
export async function startSdkWorker(
  address: string,
  activities: object,
  clusterKey = 'test',
): Promise<() => Promise<void>> {
  captureSdkLog();
  const connection = await NativeConnection.connect({ address });
  const { id, workflowCode } = readBuild(BUILT);
  const [self, owns] = [{ cluster: clusterKey, build: id }, () => Promise.resolve(true)];
  const taskQueue = clusterTaskQueue(CLUSTER);
  const workers = await createWorkers({ connection, taskQueue, self, workflowCode, owns, activities });
  const stop = new AbortController();
  const stopped = runUntil(workers, () => once(stop.signal, 'abort')).finally(() => connection.close());
  return () => {
    stop.abort();
    return stopped;
  };
}

let runsStarted = 0;

/** Starts a host's workflow as a person would in the UI. */
export function startByHand(client: Client, action: HostAction, host: string, options = {}) {
  return client.workflow.start(HOST_WORKFLOWS[action], {
    workflowId: `${hostWorkflowId(CLUSTER, host, action)}-${++runsStarted}`,
    taskQueue: clusterTaskQueue(CLUSTER),
    args: [{ host, ...options }],
  });
}

export async function allRuns(client: Client) {
  const runs = [];
  for await (const { workflowId, runId, type } of client.workflow.list()) {
    runs.push({ type, handle: client.workflow.getHandle(workflowId, runId) });
  }
  return runs;
}
