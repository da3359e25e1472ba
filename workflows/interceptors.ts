// What comes before every workflow: a run is only ever continued by the cluster and the build that began it.

import {
  CancellationScope,
  proxyLocalActivities,
  workflowInfo,
  type WorkflowInterceptorsFactory,
} from '@temporalio/workflow';
import { CANCELLED_MEMO } from '../model/contract/names.js';
import type { Admission } from '../model/contract/task-queues.js';
import { workerId } from './shared/worker-id.js';

const { admitRun } = proxyLocalActivities<Admission>({
  summary: 'Check the cluster and the version',
  startToCloseTimeout: '30s',
  retry: { maximumInterval: '5s' },
});

/**
 * The history keeps the first worker's answer, so any other build or cluster that replays it stops here. A plain error
 * fails only the task, which Temporal then offers to another worker.
 */
async function assertOwnRun(): Promise<void> {
  const admittedBy = await CancellationScope.nonCancellable(() => admitRun(workflowInfo().memo));
  if (admittedBy !== workerId()) throw new Error('This run is for a worker of another cluster or version.');
}

const isClaim = (result: unknown) => typeof result === 'object' && result !== null && !('heldBy' in result);

export const interceptors: WorkflowInterceptorsFactory = () => {
  let cancelled: CancellationScope | undefined;
  return {
    inbound: [
      {
        async execute(input, next) {
          await assertOwnRun();
          if (!workflowInfo().memo?.[CANCELLED_MEMO]) return next(input);
          cancelled = new CancellationScope();
          return cancelled.run(() => next(input));
        },
      },
    ],
    outbound: [
      {
        // A run that stands in for a cancelled one goes as far as its host's claim, and then ends as that one would have.
        async scheduleActivity(input, next) {
          const result = await next(input);
          if (input.activityType === 'claimHost' && isClaim(result)) cancelled?.cancel();
          return result;
        },
      },
    ],
  };
};
