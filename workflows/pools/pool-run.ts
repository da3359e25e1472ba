import { CancellationScope, isCancellation, TemporalFailure } from '@temporalio/workflow';
import type { PoolActivities } from '../../activities/pools/index.js';
import {
  CANCELLATION,
  holderOf,
  type PoolAction,
  type PoolRef,
  type PoolResult,
  type PoolStep,
} from '../../model/contract/pools.js';
import type { Reason } from '../../model/contract/reasons/index.js';
import { activities, failure, noticeOf } from '../shared/activities.js';
import { makeSearchable, ProgressLog, withStep, type WithStep } from '../shared/progress.js';

const MOST_LINES = 60;

export const poolActivities = (...how: Parameters<typeof activities>) =>
  activities(...how) as unknown as PoolActivities;

/** Gives an activity's own reason and message to whoever started the workflow. */
export function plainly(error: unknown): never {
  throw isCancellation(error) || !(error instanceof TemporalFailure) ? error : failure(noticeOf(error));
}

/** One workflow's run on one pool: its claim, its progress, and how it ends. */
export class PoolRun {
  readonly progress = new ProgressLog(() => this.ref.pool, MOST_LINES);

  private constructor(
    readonly action: PoolAction,
    readonly ref: PoolRef,
  ) {}

  static async begin(action: PoolAction, argument: unknown): Promise<PoolRun> {
    const { ref, searchableIn } = await poolActivities('Check the argument and find the pool')
      .findPool(action, argument)
      .catch(plainly);
    if (searchableIn !== undefined) makeSearchable(searchableIn, holderOf(ref));
    return new PoolRun(action, ref);
  }

  /** Says what happens next, and gives the activities to do it with. No outage of an API server wears them out. */
  step(reason: Reason, message: string): WithStep<PoolActivities, PoolStep> {
    if (reason !== 'Inspecting') this.progress.say(message);
    const step: PoolStep = { ...this.ref, reason, message };
    return withStep(poolActivities(message, 'endless'), step);
  }

  result(outcome: PoolResult['outcome'], message: string): PoolResult {
    this.progress.show(message);
    return { ...this.ref, outcome, message };
  }

  /** Does the work under the pool's claim. However it ends, no further machine goes and the claim is freed. */
  async claimed(work: () => Promise<PoolResult>): Promise<PoolResult> {
    let result: PoolResult;
    try {
      const leftTo = await poolActivities(`Claim ${this.ref.pool}`).claimPool(this.ref, this.action);
      if (leftTo) return { ...this.result('resumed', `${leftTo} goes on with ${this.ref.pool}`), leftTo };
      result = await work();
    } catch (error) {
      // A bug in workflow code fails only the task, so that a corrected worker can carry on.
      if (!(error instanceof TemporalFailure)) throw error;
      const notice = isCancellation(error) ? CANCELLATION : noticeOf(error);
      await this.release({ failure: notice }, 'Leave the pool safe and record why it stopped');
      this.progress.show(notice.message);
      throw isCancellation(error) ? error : failure(notice);
    }
    await this.release({ done: result.message }, result.message);
    return result;
  }

  private release(ending: Parameters<PoolActivities['releasePool']>[1], summary: string): Promise<void> {
    return CancellationScope.nonCancellable(() => poolActivities(summary, 'endless').releasePool(this.ref, ending));
  }
}
