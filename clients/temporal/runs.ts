import { WorkflowNotFoundError, type Client } from '@temporalio/client';
import { mutexId, reconcilerId, REQUEST_SLOT_SIGNAL, taskQueueOf, WAKE_SIGNAL } from '../../model/names.js';
import type { SlotRequest } from '../../model/progress.js';

export interface RunId {
  workflowId: string;
  /** Unset for the latest run. */
  runId?: string;
}

async function unlessGone<T>(request: Promise<T>): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return undefined;
    throw error;
  }
}

/** One cluster's workflows, as seen from outside them. */
export class Runs {
  constructor(
    private readonly client: Client,
    private readonly cluster: string,
  ) {}

  /** A run that Temporal does not know, as after the loss of its database, is not open. */
  async isOpen({ workflowId, runId }: RunId): Promise<boolean> {
    if (!workflowId) return false;
    const run = await unlessGone(this.client.workflow.getHandle(workflowId, runId).describe());
    return run?.status.name === 'RUNNING';
  }

  async signal({ workflowId, runId }: RunId, signal: string): Promise<void> {
    await unlessGone(this.client.workflow.getHandle(workflowId, runId).signal(signal));
  }

  async wakeReconciler(): Promise<void> {
    await this.client.workflow.signalWithStart('reconcileCluster', {
      workflowId: reconcilerId(this.cluster),
      taskQueue: taskQueueOf(this.cluster),
      signal: WAKE_SIGNAL,
      staticSummary: `Keeps the Windows nodes of ${this.cluster} as they are asked for`,
    });
  }

  async requestSlot(request: SlotRequest): Promise<void> {
    await this.client.workflow.signalWithStart('clusterMutex', {
      workflowId: mutexId(this.cluster),
      taskQueue: taskQueueOf(this.cluster),
      signal: REQUEST_SLOT_SIGNAL,
      signalArgs: [request],
      staticSummary: `Queues the nodes of ${this.cluster} that wait to go out of service`,
    });
  }

  wakeMutex(): Promise<void> {
    return this.signal({ workflowId: mutexId(this.cluster) }, WAKE_SIGNAL);
  }
}
