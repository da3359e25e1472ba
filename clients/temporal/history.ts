// What a run's history says about how it began.

import { arrayFromPayloads, defaultPayloadConverter } from '@temporalio/common';
import type { Client } from '@temporalio/client';
import type { RunId } from './runs.js';

export interface Beginning {
  args: unknown[];
  summary?: string;
  /** Of the worker that completed its first task, if any has. */
  identity?: string;
}

export async function beginningOf(client: Client, execution: RunId): Promise<Beginning> {
  const beginning: Beginning = { args: [] };
  const request = { namespace: client.options.namespace, execution, maximumPageSize: 10 };
  let nextPageToken: Uint8Array | undefined;
  do {
    const page = await client.workflowService.getWorkflowExecutionHistory({ ...request, nextPageToken });
    for (const event of page.history?.events ?? []) {
      const { workflowExecutionStartedEventAttributes: started, workflowTaskCompletedEventAttributes: task } = event;
      if (task) return { ...beginning, identity: task.identity ?? '' };
      if (!started) continue;
      const summary = event.userMetadata?.summary;
      beginning.args = arrayFromPayloads(defaultPayloadConverter, started.input?.payloads);
      beginning.summary = summary ? defaultPayloadConverter.fromPayload<string>(summary) : undefined;
    }
    ({ nextPageToken } = page);
  } while (nextPageToken.length > 0);
  return beginning;
}

export async function isCancelRequested(client: Client, { workflowId, runId }: RunId): Promise<boolean> {
  const handle = client.workflow.getHandle(workflowId, runId);
  // The history does not yet show a request that came while a dead worker had a task. Older servers have only that.
  if ((await handle.describe()).raw.workflowExtendedInfo?.cancelRequested) return true;
  const { events } = await handle.fetchHistory();
  return !!events?.some((event) => event.workflowExecutionCancelRequestedEventAttributes);
}
