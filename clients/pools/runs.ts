import { WorkflowExecutionAlreadyStartedError, type Client } from '@temporalio/client';
import { taskQueueOf } from '../../model/contract/names.js';
import { POOL_WORKFLOWS, poolWorkflowId, type PoolRef } from '../../model/contract/pools.js';
import { successorOf } from '../temporal/restart.js';
import { unlessGone, type RunId } from '../temporal/runs.js';

/** What failed once would fail again at once. */
const TEND_AGAIN_MS = 60_000;

/** `continued`: as a new run, or started again by a new version, and open. `lost`: Temporal does not know it, as after the loss of its database. */
export type RunState = 'open' | 'continued' | 'closed' | 'lost';

/** One cluster's pool workflows, as seen from outside them. */
export class PoolRuns {
  constructor(
    private readonly client: Client,
    private readonly cluster: string,
  ) {}

  async stateOf({ workflowId, runId }: RunId): Promise<RunState> {
    const status = (await this.describe({ workflowId, runId }))?.status.name;
    if (status === undefined) return 'lost';
    if (status === 'RUNNING') return 'open';
    if (status === 'TERMINATED' && (await successorOf(this.client, { workflowId, runId }))?.status.name === 'RUNNING')
      return 'continued';
    const goesOn = status === 'CONTINUED_AS_NEW' && (await this.describe({ workflowId }))?.status.name === 'RUNNING';
    return goesOn ? 'continued' : 'closed';
  }

  async isOpen(run: RunId | undefined): Promise<boolean> {
    return run !== undefined && ['open', 'continued'].includes(await this.stateOf(run));
  }

  async isApplying(): Promise<boolean> {
    const query = `WorkflowType = '${POOL_WORKFLOWS.apply}' AND TaskQueue = '${taskQueueOf(this.cluster)}' AND ExecutionStatus = 'Running'`;
    return (await this.client.workflow.count(query)).count > 0;
  }

  async cancel({ workflowId }: RunId): Promise<void> {
    await unlessGone(this.client.workflow.getHandle(workflowId).cancel());
  }

  async tend(ref: PoolRef): Promise<void> {
    const workflowId = poolWorkflowId(this.cluster, ref, 'tend');
    const last = await this.describe({ workflowId });
    const hasJustFailed = last?.status.name === 'FAILED' && Date.now() - Number(last.closeTime) < TEND_AGAIN_MS;
    if (hasJustFailed || last?.status.name === 'RUNNING') return;
    try {
      await this.client.workflow.start(POOL_WORKFLOWS.tend, {
        workflowId,
        taskQueue: taskQueueOf(this.cluster),
        args: [ref],
        staticSummary: `Looks after what a run has left of pool ${ref.pool}`,
      });
    } catch (error) {
      if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
    }
  }

  private describe({ workflowId, runId }: RunId) {
    return unlessGone(this.client.workflow.getHandle(workflowId, runId).describe());
  }
}
