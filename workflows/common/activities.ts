import { ActivityCancellationType, proxyActivities, workflowInfo } from '@temporalio/workflow';
import type { Activities } from '../../activities/index.js';
import { HEARTBEAT_TIMEOUT_MS } from '../../model/contract/names.js';
import { workerTaskQueue, type TaskQueue } from '../../model/contract/task-queues.js';

declare const casementWorkerId: string;

/** Returns the cluster and the build of the worker that runs this code. The worker writes them into the bundle. */
export const workerId = () => casementWorkerId;

const MAX_SUMMARY_CHARS = 80;

/** About two minutes of tries. After that the reconciler's backoff takes over. */
const BOUNDED_ATTEMPTS = 9;

interface CallOptions {
  retries?: 'bounded' | 'endless';
  taskQueue?: TaskQueue;
}

/** Returns the activities, ready to call. The summary labels the call on the timeline in the Temporal UI. */
export function activities(summary: string, { retries = 'bounded', taskQueue = 'main' }: CallOptions = {}): Activities {
  return proxyActivities<Activities>({
    taskQueue: workerTaskQueue(workflowInfo().taskQueue, taskQueue, workerId()),
    summary: summary.length > MAX_SUMMARY_CHARS ? `${summary.slice(0, MAX_SUMMARY_CHARS)}…` : summary,
    startToCloseTimeout: '3 hours',
    heartbeatTimeout: HEARTBEAT_TIMEOUT_MS,
    // Otherwise a cancelled run would release its lock while its activity still ran.
    cancellationType: ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
    retry: {
      initialInterval: '1s',
      maximumInterval: '30s',
      maximumAttempts: retries === 'bounded' ? BOUNDED_ATTEMPTS : undefined,
    },
  });
}

/** The activities whose first argument is a step, with that argument filled in. */
export type StepActivities<Step> = {
  [Name in keyof Activities]: Activities[Name] extends (step: Step, ...rest: infer Rest) => infer Result
    ? (...rest: Rest) => Result
    : never;
};

/** Like `activities`, but each call passes the step as its first argument. */
export function stepActivities<Step extends { message: string }>(step: Step, options: CallOptions) {
  const calls = activities(step.message, options) as Record<string, (...args: never[]) => unknown>;
  const get = (_: unknown, name: string) => (calls[name] as (step: Step) => unknown).bind(undefined, step);
  return new Proxy<object>({}, { get }) as StepActivities<Step>;
}
