import {
  CancellationScope,
  defineSignal,
  isCancellation,
  setHandler,
  TemporalFailure,
  workflowInfo,
} from '@temporalio/workflow';
import type { Activities } from '../../activities/index.js';
import { NEXT_SIGNAL, RECONCILER_MEMO, YIELD_SIGNAL, type HostAction } from '../../model/contract/names.js';
import { OPERATIONS, phaseOf } from '../../model/contract/operations.js';
import { sliceMs } from '../../model/contract/pacing.js';
import {
  type Notice,
  YIELDED,
  type Ending,
  type HostResult,
  type Run,
  type Step,
} from '../../model/contract/progress.js';
import type { Reason } from '../../model/contract/reasons/index.js';
import type { Lane } from '../../model/contract/task-queues.js';
import { activities, failure, noticeOf } from '../shared/activities.js';
import { makeSearchable, ProgressLog, withStep, type WithStep } from '../shared/progress.js';
import { Wakeups } from '../shared/wakeups.js';

const MOST_LINES = 40;

/** One workflow's run on one host: its claim, its progress, and how it ends. */
export class HostRun {
  name = '';
  /** It has a slot or is next for one, so other nodes wait for it. */
  hasTurn = false;
  /** It restores the state that the host had, and brings nothing new. */
  isRepair = false;
  private readonly progress = new ProgressLog(() => this.name, MOST_LINES);
  private readonly wakeups = new Wakeups();
  private askedToYield = false;
  private waiting?: CancellationScope;
  private refusal?: Notice;
  private inputs = '';

  private constructor(
    readonly run: Run,
    /** The cluster's name, if Temporal accepts the search attributes. */
    private readonly searchableIn?: string,
  ) {
    const askToYield = () => {
      this.askedToYield = true;
      this.waiting?.cancel();
    };
    setHandler(defineSignal(YIELD_SIGNAL), askToYield, { description: 'Give up the host at the next wait' });
    const becomeNext = () => {
      this.hasTurn = true;
      this.wakeups.wake();
    };
    setHandler(defineSignal(NEXT_SIGNAL), becomeNext, { description: 'Have a fresh plan ready for the next slot' });
  }

  static async begin(action: HostAction, argument: unknown): Promise<HostRun> {
    // A person can type the memo but not give a run a parent. The mark grants nothing: it only adds checks.
    const { parent, memo } = workflowInfo();
    const byHand = !(parent && memo?.[RECONCILER_MEMO]);
    const begun = await activities('Check the argument and find the host', 'bounded', byHand ? 'main' : 'hosts')
      .beginRun(action, argument, byHand)
      .catch((error: unknown) => {
        throw isCancellation(error) ? error : failure(noticeOf(error));
      });
    const run = new HostRun(begun.run, begun.searchable ? begun.cluster : undefined);
    run.rename(begun.name);
    return run;
  }

  /** A new host goes by its address until it has told its name. */
  rename(name: string): void {
    if (name === this.name) return;
    this.name = name;
    if (this.searchableIn !== undefined) makeSearchable(this.searchableIn, name);
  }

  /** Says what happens next, in the UI, the CLI and the host's status, and gives the activities to do it with. */
  step(reason: Reason, message: string, lane: Lane = 'hosts'): WithStep<Activities, Step> {
    this.progress.say(message);
    const step: Step = { ...this.run, phase: phaseOf(this.run.action, reason, this.isRepair), reason, message };
    return withStep(this.activities(message, lane), step);
  }

  /** What a node's outage or another node waits for never queues behind the rest of the fleet. */
  activities(summary: string, lane: Lane = 'hosts'): Activities {
    const goesFirst = this.hasTurn || OPERATIONS[this.run.action].taskQueue === 'main';
    return activities(summary, 'bounded', goesFirst ? 'main' : lane);
  }

  /** Wraps a wait at which the run may be left off for one that outranks it. */
  async yielding<T>(wait: () => Promise<T>): Promise<T> {
    const yielded = () => failure({ reason: YIELDED, message: 'Gave way to another run on this host' });
    if (this.askedToYield) throw yielded();
    this.waiting = new CancellationScope();
    try {
      return await this.waiting.run(wait);
    } catch (error) {
      throw isCancellation(error) && !CancellationScope.current().consideredCancelled ? yielded() : error;
    } finally {
      this.waiting = undefined;
    }
  }

  /** Waits to be woken. The timer only covers a lost signal. */
  pause(waitedMs: number): Promise<void> {
    return this.yielding(() => this.wakeups.next(sliceMs(waitedMs)));
  }

  /** Fails the workflow for whoever started it by hand, but not the host, with which nothing is wrong. */
  refuse(refusal: Notice): void {
    if (this.run.byHand) this.refusal = refusal;
  }

  result(outcome: HostResult['outcome'], message: string): HostResult {
    return { host: this.name, outcome, message };
  }

  /** Does the work under the host's claim. However it ends, the node is left in a stated condition and the claim freed. */
  async claimed(work: () => Promise<HostResult>): Promise<HostResult> {
    let result: HostResult;
    try {
      await this.claim();
      result = await work();
    } catch (error) {
      // A bug in workflow code fails only the task, so that a corrected worker can carry on.
      if (!(error instanceof TemporalFailure)) throw error;
      const notice = noticeOf(error);
      if (notice.reason !== YIELDED) {
        await this.end({ failure: notice }, 'Leave the node safe and record the failure');
        throw isCancellation(error) ? error : failure(notice);
      }
      result = this.result('yielded', notice.message);
    }
    await this.end({ result }, result.message);
    if (this.refusal) throw failure(this.refusal);
    return result;
  }

  private async claim(): Promise<void> {
    const started = Date.now();
    for (let summary = `Claim ${this.name}`; ;) {
      const answer = await activities(summary).claimHost(this.run, Date.now() - started);
      if ('inputs' in answer) {
        this.inputs = answer.inputs;
        return;
      }
      this.progress.say((summary = `Waiting for ${answer.heldBy} to finish with ${this.name}`));
    }
  }

  private async end(ending: Ending, summary: string): Promise<void> {
    const endRun = () => activities(summary, 'endless').endRun(this.run, ending, this.inputs);
    await CancellationScope.nonCancellable(endRun).catch((error: unknown) => {
      throw failure(noticeOf(error));
    });
    this.progress.show('failure' in ending ? ending.failure.message : ending.result.message);
  }
}
