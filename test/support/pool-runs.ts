// Starts pool workflows as a person does in the Temporal UI: with any ID, and one JSON object.

import { randomUUID } from 'node:crypto';
import type { Client, WorkflowHandle } from '@temporalio/client';
import { CLUSTER } from '../../lab/names.js';
import { clusterTaskQueue } from '../../model/contract/names.js';
import { progressQuery } from '../../model/contract/signals.js';
import { eventually } from './eventually.js';

export function startPool(client: Client, type: string, input: object): Promise<WorkflowHandle> {
  return client.workflow.start(type, { workflowId: randomUUID(), taskQueue: clusterTaskQueue(CLUSTER), args: [input] });
}

/** A run's outcome, or the reason and message of its failure. */
export function endOf(run: WorkflowHandle): Promise<string> {
  return run.result().then(
    ({ outcome }) => outcome as string,
    (error: unknown) => {
      const { cause } = error as { cause: { type?: string; name: string; message: string } };
      return cause.type ? `${cause.type}: ${cause.message}` : cause.name;
    },
  );
}

export function untilSays(run: WorkflowHandle, words: string) {
  return eventually(`${run.workflowId} says "${words}"`, async () => {
    const { lines } = await run.query(progressQuery);
    if ((await run.describe()).status.name !== 'RUNNING' || !lines.at(-1)?.includes(words))
      throw new Error(lines.join('; '));
    return true;
  });
}
