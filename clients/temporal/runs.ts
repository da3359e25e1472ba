import { WorkflowNotFoundError, type Client } from '@temporalio/client';
import { mutexId, reconcilerId, REQUEST_SLOT_SIGNAL, taskQueueOf, WAKE_SIGNAL } from '../../model/contract/names.js';
import type { SlotRequest } from '../../model/contract/progress.js';

const ANSWER_MS = 20_000;

export interface RunId {
  workflowId: string;
  /** Unset for the latest run. */
  runId?: string;
}

export async function unlessGone<T>(request: Promise<T>): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return undefined;
    throw error;
  }
}

export const reconcilerOptions = (cluster: string) => ({
  workflowId: reconcilerId(cluster),
  taskQueue: taskQueueOf(cluster),
  staticSummary: `Keeps the Windows nodes of ${cluster} as they are asked for`,
});

/** One cluster's workflows, as seen from outside them. */
export class Runs {
  constructor(
    private readonly client: Client,
    private readonly cluster: string,
  ) {}

  /** A run that Temporal does not know, as after the loss of its database, is not open. */
  async isOpen({ workflowId, runId }: RunId): Promise<boolean> {
    if (!workflowId) return false;
    const run = await unlessGone(this.inTime(() => this.client.workflow.getHandle(workflowId, runId).describe()));
    return run?.status.name === 'RUNNING';
  }

  async signal({ workflowId, runId }: RunId, signal: string): Promise<void> {
    await unlessGone(this.client.workflow.getHandle(workflowId, runId).signal(signal));
  }

  async wakeReconciler(): Promise<void> {
    await this.inTime(() =>
      this.client.workflow.signalWithStart('reconcileCluster', {
        ...reconcilerOptions(this.cluster),
        signal: WAKE_SIGNAL,
      }),
    );
  }

  requestSlot(request: SlotRequest): Promise<void> {
    return this.signalMutex(REQUEST_SLOT_SIGNAL, [request]);
  }

  wakeMutex(): Promise<void> {
    return this.signal({ workflowId: mutexId(this.cluster) }, WAKE_SIGNAL);
  }

  /** A mutex that has to be started has lost its queue, so the runs that may be in it are told to ask again. */
  async ensureMutex(open: RunId[]): Promise<void> {
    const wasOpen = await this.isOpen({ workflowId: mutexId(this.cluster) });
    if (!wasOpen) await Promise.all(open.map((run) => this.signal(run, WAKE_SIGNAL)));
    await this.signalMutex(WAKE_SIGNAL, []);
  }

  /** A Temporal that hangs must show as one that is down. */
  private inTime<T>(call: () => Promise<T>): Promise<T> {
    return this.client.withDeadline(Date.now() + ANSWER_MS, call);
  }

  private async signalMutex(signal: string, signalArgs: unknown[]): Promise<void> {
    await this.client.workflow.signalWithStart('clusterMutex', {
      workflowId: mutexId(this.cluster),
      taskQueue: taskQueueOf(this.cluster),
      signal,
      signalArgs,
      staticSummary: `Queues the nodes of ${this.cluster} that wait to go out of service`,
    });
  }
}
