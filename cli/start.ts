// Starting a workflow. Asking twice for the same thing follows the run under way; another is refused, not ignored.

import { randomUUID } from 'node:crypto';
import { WorkflowExecutionAlreadyStartedError, type Client, type WorkflowHandle } from '@temporalio/client';
import { CasementError, messageOf } from '../model/errors.js';
import { fingerprint } from '../model/hash.js';
import type { HostInput } from '../model/inputs.js';
import { HOST_WORKFLOWS, hostWorkflowId, taskQueueOf, type HostAction } from '../model/names.js';
import {
  POOL_WORKFLOWS,
  poolWorkflowId,
  type PoolAction,
  type PoolRef,
  type PoolResult,
} from '../model/pools/names.js';
import { poolBusy } from '../model/pools/record.js';
import type { HostResult } from '../model/progress.js';

export interface Started<Result> {
  handle: WorkflowHandle<(input: object) => Promise<Result>>;
  runId: string;
}

export interface PoolRequest {
  action: PoolAction;
  ref: PoolRef;
  input: object;
}

function assertAlreadyStarted(error: unknown): void {
  if (error instanceof WorkflowExecutionAlreadyStartedError) return;
  const cause = messageOf((error as Error).cause ?? error);
  throw new CasementError('TemporalRefused', `Temporal did not start the workflow: ${cause}`);
}

export async function startOnHost(
  client: Client,
  cluster: string,
  action: HostAction,
  input: HostInput,
): Promise<Started<HostResult>> {
  const workflowId = `${hostWorkflowId(cluster, input.host.toLowerCase(), action)}/by-hand`;
  const hasOptions = Object.keys(input).length > 1;
  try {
    const handle = await client.workflow.start(HOST_WORKFLOWS[action], {
      workflowId,
      taskQueue: taskQueueOf(cluster),
      args: [input],
      staticSummary: `${action} ${input.host}`,
      workflowIdConflictPolicy: hasOptions ? 'FAIL' : 'USE_EXISTING',
    });
    return { handle, runId: handle.firstExecutionRunId };
  } catch (error) {
    assertAlreadyStarted(error);
    const remedy = `To give it other options, first run: temporal workflow cancel --workflow-id ${workflowId}`;
    throw new CasementError('AlreadyRunning', `${workflowId} is already running. ${remedy}`);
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
    return { handle, runId: handle.firstExecutionRunId };
  } catch (error) {
    assertAlreadyStarted(error);
    const handle = client.workflow.getHandle(workflowId);
    const open = await handle.describe();
    if (open.memo?.asked === memo.asked) return { handle, runId: open.runId };
    throw poolBusy(ref, workflowId);
  }
}
