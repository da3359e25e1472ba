import { ActivityFailure, ApplicationFailure, isCancellation, TimeoutFailure } from '@temporalio/workflow';
import { CANCELLED, type ReasonAndMessage } from '../../model/contract/progress.js';
import { toReason } from '../../model/contract/reasons/index.js';

/** Creates an error that fails the workflow. Any other kind of error fails only the task, which Temporal retries. */
export function failure({ reason, message }: ReasonAndMessage): ApplicationFailure {
  return ApplicationFailure.nonRetryable(message, reason);
}

/** Returns the reason and message behind an error. For a failed activity, these are the activity's own. */
export function unwrapFailure(error: unknown): ReasonAndMessage {
  if (isCancellation(error)) {
    const remedy = 'To let the host continue, run "casement rollout retry", or start any run on it by hand.';
    return { reason: CANCELLED, message: `An operator cancelled the run. ${remedy}` };
  }
  if (error instanceof ActivityFailure && error.cause instanceof TimeoutFailure) {
    const remedy = 'Check that a worker is running and can reach Temporal, and read its log.';
    return { reason: 'ActivityFailed', message: `Activity ${error.activityType} timed out on its last try. ${remedy}` };
  }
  const cause = error instanceof ActivityFailure ? error.cause : error;
  const message = cause instanceof Error ? cause.message : String(cause);
  const type = cause instanceof ApplicationFailure ? cause.type : undefined;
  return { reason: toReason(type ?? 'ActivityFailed'), message };
}

/** Rethrows an error. A failed activity is unwrapped first, because Temporal only says "Activity task failed". */
export function rethrowUnwrapped(error: unknown): never {
  throw error instanceof ActivityFailure && !isCancellation(error) ? failure(unwrapFailure(error)) : error;
}
