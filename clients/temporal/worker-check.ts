import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { WorkflowFailedError, type Client, type WorkflowHandle } from '@temporalio/client';
import type { CheckResult } from '../../model/checks/results.js';
import { clusterTaskQueue } from '../../model/contract/names.js';
import { CasementError, errorMessage } from '../../model/util/errors.js';
import { hasWorker } from './pollers.js';

const ANSWER_WITHIN_MS = 15_000;

/**
 * Returns the result, or `undefined` if no worker begins the run. Temporal lists a dead worker for minutes, and an
 * older worker lacks this workflow.
 */
async function resultIfTaken(handle: WorkflowHandle<() => Promise<CheckResult[]>>): Promise<CheckResult[] | undefined> {
  const result = handle.result();
  const early = await Promise.race([result, sleep(ANSWER_WITHIN_MS, undefined, { ref: false })]);
  if (early) return early;
  const { events } = await handle.fetchHistory();
  if (events?.some((event) => event.activityTaskScheduledEventAttributes)) return result;
  await handle.terminate('No worker took it');
  return undefined;
}

/** Runs a worker's own checks. Returns `undefined` if no worker answers. */
export async function askWorker(client: Client, cluster: string): Promise<CheckResult[] | undefined> {
  try {
    if (!(await hasWorker(client, cluster))) return undefined;
    const handle = await client.workflow.start<() => Promise<CheckResult[]>>('checkWorker', {
      workflowId: `${cluster}/check/${randomUUID()}`,
      taskQueue: clusterTaskQueue(cluster),
      workflowExecutionTimeout: '15 minutes',
      staticSummary: 'casement check',
    });
    return await resultIfTaken(handle);
  } catch (error) {
    if (error instanceof WorkflowFailedError) {
      const fault = errorMessage(error.cause ?? error);
      throw new CasementError('WorkerCheckFailed', `The worker did not finish its checks: ${fault}. See its log.`);
    }
    const fault = `Temporal refuses a request in namespace ${client.options.namespace}: ${errorMessage(error)}`;
    throw new CasementError('TemporalRefused', `${fault} Check TEMPORAL_NAMESPACE and the credentials.`);
  }
}
