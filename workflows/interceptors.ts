import {
  CancellationScope,
  proxyLocalActivities,
  workflowInfo,
  type WorkflowInterceptorsFactory,
} from '@temporalio/workflow';
import { CANCELLED_MEMO } from '../model/contract/names.js';
import type { Admission } from '../model/contract/task-queues.js';
import { workerId } from './common/activities.js';
import { rethrowUnwrapped } from './common/failures.js';

const { admitRun } = proxyLocalActivities<Admission>({
  summary: 'Check the cluster and the version',
  startToCloseTimeout: '30s',
  retry: { maximumInterval: '5s' },
});

/**
 * Makes sure that only the cluster and the build that began a run continue it. The history keeps the first worker's
 * answer, so any other stops here on replay. A plain error fails only the task, which Temporal offers to another worker.
 */
async function assertOwnRun(): Promise<void> {
  const { memo, parent } = workflowInfo();
  const admittedBy = await CancellationScope.nonCancellable(() => admitRun(memo, parent?.workflowId));
  if (admittedBy !== workerId()) throw new Error('This run is for a worker of another cluster or version.');
}

const isLocked = (answer: unknown) => typeof answer === 'object' && answer !== null && !('heldBy' in answer);

export const interceptors: WorkflowInterceptorsFactory = () => {
  /** Set in a run that was started again only to finish the cancellation of the run before it. */
  let toCancel: CancellationScope | undefined;
  return {
    inbound: [
      {
        async execute(input, next) {
          await assertOwnRun();
          const workflow = () => next(input).catch(rethrowUnwrapped);
          if (!workflowInfo().memo?.[CANCELLED_MEMO]) return workflow();
          toCancel = new CancellationScope();
          return toCancel.run(workflow);
        },
      },
    ],
    outbound: [
      {
        // Such a run takes its host's lock first, so that it cleans up as the cancelled run would have.
        async scheduleActivity(input, next) {
          const result = await next(input);
          if (input.activityType === 'lockHost' && isLocked(result)) toCancel?.cancel();
          return result;
        },
      },
    ],
  };
};
