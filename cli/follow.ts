import { setTimeout as sleep } from 'node:timers/promises';
import {
  ApplicationFailure,
  CancelledFailure,
  WorkflowFailedError,
  type Client,
  type WorkflowHandle,
} from '@temporalio/client';
import { CasementError, messageOf } from '../model/errors.js';
import { PROGRESS_QUERY, taskQueueOf } from '../model/names.js';
import type { Progress } from '../model/progress.js';
import { print, printJson, say } from './output.js';
import type { RunFlags } from './run-options.js';
import type { Started } from './start.js';

const POLL_MS = 300;
const QUERY_TIMEOUT_MS = 3000;
const NO_WORKER_AFTER_MS = 5000;
/** The start, and a first task that no worker has taken. */
const UNTOUCHED_HISTORY = 2;
const INTERRUPTED = 130;

function failureOf(error: unknown, workflowId: string): unknown {
  if (!(error instanceof WorkflowFailedError)) return error;
  const { cause } = error;
  if (cause instanceof ApplicationFailure) return new CasementError(cause.type ?? 'Failed', cause.message);
  const how = cause instanceof CancelledFailure ? 'was cancelled' : `ended early: ${messageOf(cause ?? error)}`;
  return new CasementError('Interrupted', `${workflowId} ${how}.`);
}

/** Prints each step once, and each new reason for which a step is being retried. */
function progressPrinter(client: Client, handle: WorkflowHandle, cluster: string): () => Promise<void> {
  const started = Date.now();
  const told = new Set<string>();
  const tellOnce = (line: string) => {
    if (!told.has(line)) say(line);
    told.add(line);
  };
  let printed = 0;
  return async () => {
    const { historyLength, raw } = await handle.describe();
    if (historyLength <= UNTOUCHED_HISTORY) {
      const hint = 'Is "casement worker" running, with the same --cluster?';
      if (Date.now() - started > NO_WORKER_AFTER_MS)
        tellOnce(`◎ No worker has taken it from ${taskQueueOf(cluster)}. ${hint}`);
      return;
    }
    for (const { lastFailure } of raw.pendingActivities ?? []) {
      if (lastFailure?.message) tellOnce(`◎ Trying again after: ${lastFailure.message}`);
    }
    const query = () => handle.query<Progress>(PROGRESS_QUERY);
    const { skipped, lines } = await client.withDeadline(Date.now() + QUERY_TIMEOUT_MS, query);
    for (const line of lines.slice(Math.max(0, printed - skipped))) say(`► ${line}`);
    printed = skipped + lines.length;
  };
}

/** Follows a run to its end. Ctrl-C leaves the run going. */
export async function follow<Result>(client: Client, { handle }: Started<Result>, cluster: string): Promise<Result> {
  process.once('SIGINT', () => {
    say(`\nThe workflow goes on. To stop it: temporal workflow cancel --workflow-id ${handle.workflowId}`);
    process.exit(INTERRUPTED);
  });
  const printProgress = progressPrinter(client, handle, cluster);
  const result = handle.result();
  const ended = result.then(
    () => true,
    () => true,
  );
  for (let done = false; !done;) {
    done = await Promise.race([ended, sleep(POLL_MS, false)]);
    // Progress is a courtesy: no worker may be there to answer.
    await printProgress().catch(() => undefined);
  }
  return result.catch((error: unknown) => {
    throw failureOf(error, handle.workflowId);
  });
}

/** With --detach it prints only the workflow's ID. */
export async function followAndPrint<Result extends object>(
  client: Client,
  started: Started<Result>,
  flags: RunFlags,
  format: (result: Result) => string[],
): Promise<void> {
  const { workflowId } = started.handle;
  const result = flags.detach ? undefined : await follow(client, started, flags.cluster);
  if (flags.output === 'json') printJson({ ...result, workflowId, runId: started.runId });
  else print(result ? format(result) : [workflowId]);
}
