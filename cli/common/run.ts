// Starts and follows runs. Repeating a request follows the open run. A different request is refused, not ignored.

import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import {
  ApplicationFailure,
  CancelledFailure,
  TerminatedFailure,
  WorkflowExecutionAlreadyStartedError,
  WorkflowFailedError,
  WorkflowNotFoundError,
  type Client,
  type WorkflowHandle,
} from '@temporalio/client';
import { readRunStart } from '../../clients/temporal/history.js';
import { hasWorker } from '../../clients/temporal/pollers.js';
import { failedOnEarlierVersion } from '../../clients/temporal/restart.js';
import { findSuccessor } from '../../clients/temporal/runs.js';
import type { HostInput } from '../../model/api/inputs.js';
import { HOST_WORKFLOWS, hostWorkflowId, clusterTaskQueue, type HostAction } from '../../model/contract/names.js';
import {
  POOL_WORKFLOWS,
  poolWorkflowId,
  type PoolAction,
  type PoolRef,
  type PoolResult,
} from '../../model/contract/pools.js';
import type { HostResult } from '../../model/contract/progress.js';
import { toReason } from '../../model/contract/reasons/index.js';
import { progressQuery } from '../../model/contract/signals.js';
import { poolBusy } from '../../model/pools/record.js';
import { CasementError, errorMessage } from '../../model/util/errors.js';
import { fingerprint } from '../../model/util/hash.js';
import { isRecord } from '../../model/util/json.js';
import { printReport, say, sayOnce } from './output.js';
import type { RunFlags } from './run-options.js';

const POLL_MS = 300;
const QUERY_TIMEOUT_MS = 3000;
const NO_WORKER_AFTER_MS = 5000;
/** The length of a history that has only the start and a first task that no worker has taken. */
const UNTOUCHED_HISTORY = 2;
const SUCCESSOR_MS = 30_000;
const INTERRUPTED = 130;

interface Started<Result> {
  handle: WorkflowHandle<(input: object) => Promise<Result>>;
  runId: string;
  cluster: string;
}

export interface PoolRequest {
  action: PoolAction;
  ref: PoolRef;
  input: object;
}

const howToCancel = (workflowId: string) =>
  `cancel it in "casement ui", or run: temporal workflow cancel --workflow-id ${workflowId}`;

interface StartRequest {
  type: string;
  workflowId: string;
  args: [input: object];
  memo?: { asked: string };
  staticSummary: string;
  /** Fails unless the run that is already open under this ID was asked to do the same. */
  assertSameRequest: (open: { runId: string; memo?: Record<string, unknown> }) => Promise<void> | void;
}

async function startOrAttach<Result>(client: Client, cluster: string, request: StartRequest): Promise<Started<Result>> {
  const { type, assertSameRequest, ...options } = request;
  try {
    const handle = await client.workflow.start(type, { ...options, taskQueue: clusterTaskQueue(cluster) });
    return { handle, runId: handle.firstExecutionRunId, cluster };
  } catch (error) {
    if (!(error instanceof WorkflowExecutionAlreadyStartedError)) {
      const cause = errorMessage((error as Error).cause ?? error);
      throw new CasementError('TemporalRefused', `Temporal did not start the workflow: ${cause}`);
    }
  }
  const handle = client.workflow.getHandle(options.workflowId);
  const open = await handle.describe();
  await assertSameRequest(open);
  say(`◎ ${options.workflowId} is already running, with the same options`);
  return { handle, runId: open.runId, cluster };
}

/** Returns an input's options as Temporal stores them, which drops what is unset. */
function optionsIn(input: unknown): object {
  return JSON.parse(JSON.stringify({ ...(isRecord(input) && input), host: undefined })) as object;
}

export function startOnHost(client: Client, cluster: string, action: HostAction, input: HostInput) {
  const workflowId = `${hostWorkflowId(cluster, input.host.toLowerCase(), action)}/by-hand`;
  return startOrAttach<HostResult>(client, cluster, {
    type: HOST_WORKFLOWS[action],
    workflowId,
    args: [input],
    staticSummary: `${action} ${input.host}`,
    assertSameRequest: async ({ runId }) => {
      const theirs = optionsIn((await readRunStart(client, { workflowId, runId })).args[0]);
      if (isDeepStrictEqual(theirs, optionsIn(input))) return;
      const options = Object.keys(theirs).length > 0 ? `the options ${JSON.stringify(theirs)}` : 'no options';
      const remedy = `Give the same options to follow it, or first ${howToCancel(workflowId)}`;
      throw new CasementError('AlreadyRunning', `${workflowId} is already running, with ${options}. ${remedy}`);
    },
  });
}

export function startOnPool(client: Client, cluster: string, { action, ref, input }: PoolRequest) {
  // A dry run and a resume get an ID of their own, because an earlier resume may itself be paused and still open.
  const suffix = 'dryRun' in input || action === 'resume' ? `/${randomUUID().slice(0, 8)}` : '';
  const workflowId = poolWorkflowId(cluster, ref, action) + suffix;
  // A pool's run may continue as `tendPool`, which keeps the memo but not the input.
  const asked = fingerprint(input);
  return startOrAttach<PoolResult>(client, cluster, {
    type: POOL_WORKFLOWS[action],
    workflowId,
    args: [input],
    memo: { asked },
    staticSummary: `${action} pool ${ref.pool}`,
    assertSameRequest: ({ memo }) => {
      if (memo?.asked !== asked) throw poolBusy(ref, workflowId);
    },
  });
}

function explainFailure(error: unknown, workflowId: string): Error {
  if (error instanceof WorkflowNotFoundError) return error;
  if (!(error instanceof WorkflowFailedError)) {
    const remedy = '"casement status" shows whether it continues.';
    return new CasementError('TemporalUnreachable', `Cannot follow ${workflowId}: ${errorMessage(error)}. ${remedy}`);
  }
  const { cause } = error;
  if (cause instanceof ApplicationFailure)
    return new CasementError(toReason(cause.type ?? 'ActivityFailed'), cause.message);
  const how = cause instanceof CancelledFailure ? 'was cancelled' : `ended early: ${errorMessage(cause ?? error)}`;
  return new CasementError('Interrupted', `${workflowId} ${how}.`);
}

function sayNoWorker(cluster: string): void {
  const remedy = 'Start "casement worker", or see why the worker\'s pod is not ready.';
  sayOnce(`◎ No worker takes work from ${clusterTaskQueue(cluster)}, so the run waits for one. ${remedy}`);
}

/** Prints each step once, and each new reason for which a step is being retried. */
function progressPrinter(client: Client, handle: WorkflowHandle, cluster: string): () => Promise<void> {
  const started = Date.now();
  let printed = 0;
  return async () => {
    const { historyLength, raw } = await handle.describe();
    if (historyLength <= UNTOUCHED_HISTORY) {
      if (raw.pendingWorkflowTask && Date.now() - started > NO_WORKER_AFTER_MS) sayNoWorker(cluster);
      return;
    }
    for (const { lastFailure } of raw.pendingActivities ?? []) {
      if (lastFailure?.message) sayOnce(`◎ Trying again after: ${lastFailure.message}`);
    }
    const query = () => handle.query(progressQuery);
    const { skipped, lines } = await client.withDeadline(Date.now() + QUERY_TIMEOUT_MS, query);
    for (const line of lines.slice(Math.max(0, printed - skipped))) say(`► ${line}`);
    printed = skipped + lines.length;
  };
}

/** Follows one run, and those that it continues as, to the end. */
async function followRun<Result>(client: Client, { handle, runId, cluster }: Started<Result>): Promise<Result> {
  const printProgress = progressPrinter(client, handle, cluster);
  const result = client.workflow.result<() => Promise<Result>>(handle.workflowId, runId);
  const ended = result.then(
    () => 'ended',
    (error: unknown) => ((error as Error).cause instanceof TerminatedFailure ? 'terminated' : 'ended'),
  );
  for (let state = 'running'; state === 'running';) {
    state = await Promise.race([ended, sleep(POLL_MS, 'running')]);
    // A failure to show progress is ignored, because no worker may be there to answer the query.
    if (state !== 'terminated') await printProgress().catch(() => undefined);
  }
  return result;
}

/** Finds the run that replaced this one. If an older worker failed it, this waits for a new worker to restart it. */
async function awaitSuccessor(client: Client, workflowId: string, runId: string) {
  const isDue = await failedOnEarlierVersion(client, await client.workflow.getHandle(workflowId, runId).describe());
  for (const end = Date.now() + (isDue ? SUCCESSOR_MS : 0); ; await sleep(POLL_MS)) {
    const successor = await findSuccessor(client, { workflowId, runId });
    if (successor || Date.now() >= end) return successor;
  }
}

/** Follows a run to its end, also if a new worker starts it again. Ctrl-C ends the command, but not the run. */
export async function follow<Result>(client: Client, started: Started<Result>): Promise<Result> {
  const { workflowId } = started.handle;
  process.once('SIGINT', () => {
    say(`\nThe workflow goes on. To stop it, ${howToCancel(workflowId)}`);
    process.exit(INTERRUPTED);
  });
  if (!(await hasWorker(client, started.cluster).catch(() => true))) sayNoWorker(started.cluster);
  for (let { runId } = started; ;) {
    try {
      return await followRun(client, { ...started, runId });
    } catch (error) {
      const successor = error instanceof WorkflowFailedError && (await awaitSuccessor(client, workflowId, runId));
      if (!successor) throw explainFailure(error, workflowId);
      say(`◎ A new worker has started ${workflowId} again. It continues from the state in the cluster`);
      runId = successor.runId;
    }
  }
}

/** Whether a worker has begun the run. It reads the history, since Temporal lists a dead worker for a while. */
async function isPickedUp(client: Client, { handle, cluster }: Started<unknown>): Promise<boolean> {
  if (!(await hasWorker(client, cluster))) return false;
  for (const end = Date.now() + NO_WORKER_AFTER_MS; Date.now() < end; await sleep(POLL_MS / 3)) {
    if ((await handle.describe()).historyLength > UNTOUCHED_HISTORY) return true;
  }
  return false;
}

/** Follows a run and prints its result. With --detach it prints only the workflow's ID. */
export async function followAndPrint<Result extends object>(
  client: Client,
  started: Started<Result>,
  flags: RunFlags,
  format: (result: Result) => string[],
): Promise<void> {
  const { workflowId } = started.handle;
  if (flags.detach && !(await isPickedUp(client, started).catch(() => false))) sayNoWorker(started.cluster);
  const result = flags.detach ? undefined : await follow(client, started);
  printReport(flags, { ...result, workflowId, runId: started.runId }, result ? format(result) : [workflowId]);
}
