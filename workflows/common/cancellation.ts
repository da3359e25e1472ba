import { CancellationScope, CancelledFailure } from '@temporalio/workflow';

/**
 * Runs steps that must finish once they have begun, and does not begin them if the run is already cancelled.
 * The check is needed because an activity that succeeds in spite of a cancellation does not throw.
 */
export async function finishOnceBegun<T>(steps: () => Promise<T>): Promise<T> {
  if (CancellationScope.current().consideredCancelled) throw new CancelledFailure('Workflow cancelled');
  return CancellationScope.nonCancellable(steps);
}
