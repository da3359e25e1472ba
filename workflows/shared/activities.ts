import {
  ActivityCancellationType,
  ActivityFailure,
  ApplicationFailure,
  isCancellation,
  proxyActivities,
  workflowInfo,
} from '@temporalio/workflow';
import type { Activities } from '../../activities/index.js';
import { HEARTBEAT_TIMEOUT_MS } from '../../model/contract/names.js';
import { CANCELLED, type Notice } from '../../model/contract/progress.js';
import { toReason } from '../../model/contract/reasons/index.js';
import { laneQueue, type Lane } from '../../model/contract/task-queues.js';
import { workerId } from './worker-id.js';

const MOST_SUMMARY_CHARS = 80;

/** About two minutes of tries. After that the reconciler's backoff takes over. */
const ATTEMPTS = 9;

/** The summary is what the timeline in the UI shows. */
export function activities(
  summary: string,
  retries: 'bounded' | 'endless' = 'bounded',
  lane: Lane = 'main',
): Activities {
  return proxyActivities<Activities>({
    taskQueue: laneQueue(workflowInfo().taskQueue, lane, workerId()),
    summary: summary.length > MOST_SUMMARY_CHARS ? `${summary.slice(0, MOST_SUMMARY_CHARS)}…` : summary,
    startToCloseTimeout: '3 hours',
    heartbeatTimeout: HEARTBEAT_TIMEOUT_MS,
    // Otherwise a cancelled run would give up its claim while its activity still ran.
    cancellationType: ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
    retry: {
      initialInterval: '1s',
      maximumInterval: '30s',
      maximumAttempts: retries === 'bounded' ? ATTEMPTS : undefined,
    },
  });
}

/** Any other error would leave the workflow running for ever. */
export function failure({ reason, message }: Notice): ApplicationFailure {
  return ApplicationFailure.nonRetryable(message, reason);
}

export function noticeOf(error: unknown): Notice {
  if (isCancellation(error)) {
    return {
      reason: CANCELLED,
      message: 'An operator cancelled the run. "casement rollout retry", or any run by hand, lets the host go on.',
    };
  }
  const cause = error instanceof ActivityFailure ? error.cause : error;
  const message = cause instanceof Error ? cause.message : String(cause);
  const type = cause instanceof ApplicationFailure ? cause.type : undefined;
  return { reason: toReason(type ?? 'ActivityFailed'), message };
}
