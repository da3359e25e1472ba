// Starting a workflow. Asking twice for the same thing follows the run under way; another is refused, not ignored.

import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { WorkflowExecutionAlreadyStartedError, type Client, type WorkflowHandle } from '@temporalio/client';
import { beginningOf } from '../../clients/temporal/history.js';
import type { RunId } from '../../clients/temporal/runs.js';
import type { HostInput } from '../../model/api/inputs.js';
import { HOST_WORKFLOWS, hostWorkflowId, taskQueueOf, type HostAction } from '../../model/contract/names.js';
import {
  POOL_WORKFLOWS,
  poolWorkflowId,
  type PoolAction,
  type PoolRef,
  type PoolResult,
} from '../../model/contract/pools.js';
import type { HostResult } from '../../model/contract/progress.js';
import { poolBusy } from '../../model/pools/record.js';
import { CasementError, messageOf } from '../../model/util/errors.js';
import { fingerprint } from '../../model/util/hash.js';
import { isRecord } from '../../model/util/json.js';
import { say } from './output.js';

export interface Started<Result> {
  handle: WorkflowHandle<(input: object) => Promise<Result>>;
  runId: string;
  cluster: string;
}

export interface PoolRequest {
  action: PoolAction;
  ref: PoolRef;
  input: object;
}

export const howToCancel = (workflowId: string) =>
  `cancel it in "casement ui", or run: temporal workflow cancel --workflow-id ${workflowId}`;

function assertAlreadyStarted(error: unknown): void {
  if (error instanceof WorkflowExecutionAlreadyStartedError) return;
  const cause = messageOf((error as Error).cause ?? error);
  throw new CasementError('TemporalRefused', `Temporal did not start the workflow: ${cause}`);
}

/** As Temporal stores them, which drops what is unset. */
function optionsIn(input: unknown): object {
  return JSON.parse(JSON.stringify({ ...(isRecord(input) && input), host: undefined })) as object;
}

function attach<Result>(client: Client, cluster: string, { workflowId, runId }: Required<RunId>): Started<Result> {
  say(`◎ ${workflowId} is already running, with the same options`);
  return { handle: client.workflow.getHandle(workflowId), runId, cluster };
}

export async function startOnHost(
  client: Client,
  cluster: string,
  action: HostAction,
  input: HostInput,
): Promise<Started<HostResult>> {
  const workflowId = `${hostWorkflowId(cluster, input.host.toLowerCase(), action)}/by-hand`;
  try {
    const handle = await client.workflow.start(HOST_WORKFLOWS[action], {
      workflowId,
      taskQueue: taskQueueOf(cluster),
      args: [input],
      staticSummary: `${action} ${input.host}`,
    });
    return { handle, runId: handle.firstExecutionRunId, cluster };
  } catch (error) {
    assertAlreadyStarted(error);
    const { runId } = await client.workflow.getHandle(workflowId).describe();
    const theirs = optionsIn((await beginningOf(client, { workflowId, runId })).args[0]);
    if (isDeepStrictEqual(theirs, optionsIn(input))) return attach(client, cluster, { workflowId, runId });
    const options = Object.keys(theirs).length > 0 ? `the options ${JSON.stringify(theirs)}` : 'no options';
    const remedy = `Give the same options to follow it, or first ${howToCancel(workflowId)}`;
    throw new CasementError('AlreadyRunning', `${workflowId} is already running, with ${options}. ${remedy}`);
  }
}

export async function startOnPool(
  client: Client,
  cluster: string,
  { action, ref, input }: PoolRequest,
): Promise<Started<PoolResult>> {
  // These may run beside a namesake: an earlier resume may itself have been paused.
  const isAside = 'dryRun' in input || action === 'resume';
  const workflowId = poolWorkflowId(cluster, ref, action) + (isAside ? `/${randomUUID().slice(0, 8)}` : '');
  const memo = { asked: fingerprint(input) };
  try {
    const handle = await client.workflow.start(POOL_WORKFLOWS[action], {
      workflowId,
      memo,
      taskQueue: taskQueueOf(cluster),
      args: [input],
      staticSummary: `${action} pool ${ref.pool}`,
    });
    return { handle, runId: handle.firstExecutionRunId, cluster };
  } catch (error) {
    assertAlreadyStarted(error);
    const open = await client.workflow.getHandle(workflowId).describe();
    if (open.memo?.asked === memo.asked) return attach(client, cluster, open);
    throw poolBusy(ref, workflowId);
  }
}
