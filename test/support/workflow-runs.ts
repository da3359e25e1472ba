// Runs one built workflow with the answers that a test gives for its activities, and records the calls.

import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { ApplicationFailure, Context } from '@temporalio/activity';
import { CancelledFailure, type Client, type WorkflowHandle } from '@temporalio/client';
import { CLUSTER } from '../../lab/names.js';
import { clusterTaskQueue } from '../../model/contract/names.js';
import { useMockedActivities } from './mocked-activities.js';
import { DEFAULT_ANSWERS } from './workflow-answers.js';

type Activity = keyof typeof DEFAULT_ANSWERS;

/** What each activity answers: a value, or a function of the call. Any other activity gives its default answer. */
export type Answers = Partial<Record<Activity, unknown>>;

/** A file's tests, by title. They run at the same time, so they share nothing. */
export type Tests = Record<string, () => Promise<void>>;

interface Call {
  name: Activity;
  args: unknown[];
  taskQueue: string | undefined;
  workflow: WorkflowHandle;
}

const runs = new Map<string, MockedRun>();
let temporal: { client: Client };

const resolve = (answer: unknown, call: Call): unknown => (typeof answer === 'function' ? answer(call) : answer);

/** The activities' side of one workflow ID. */
export class MockedRun {
  readonly workflowId = randomUUID();
  readonly workflow = temporal.client.workflow.getHandle(this.workflowId);
  readonly calls: Call[] = [];
  /** The outcome in the workflow's result, or the reason of its failure. */
  end?: string;
  /** The workflow's result, or its failure. */
  result: Record<string, unknown> = {};
  private readonly answered = new Map<string, unknown>();

  constructor(private readonly answers: Answers) {
    runs.set(this.workflowId, this);
  }

  /** Answers a call. If a stalled machine makes Temporal retry it, it gets the same answer and counts once. */
  answer(name: Activity, args: unknown[]): unknown {
    const { activityId, workflowExecution, taskQueue } = Context.current().info;
    const id = `${workflowExecution?.runId}/${activityId}`;
    if (!this.answered.has(id)) {
      const call = { name, args, taskQueue: taskQueue.split('/')[1], workflow: this.workflow };
      this.calls.push(call);
      this.answered.set(id, resolve({ ...DEFAULT_ANSWERS, ...this.answers }[name], call));
    }
    return this.answered.get(id);
  }

  async waitForEnd(): Promise<this> {
    try {
      this.result = await this.workflow.result();
      this.end = this.result.outcome as string;
    } catch (error) {
      const { cause } = error as Error;
      if (cause instanceof CancelledFailure) this.end = 'Cancelled';
      else if (cause instanceof ApplicationFailure)
        [this.end, this.result] = [cause.type ?? '', { message: cause.message }];
      else throw error;
    }
    return this;
  }

  async hasContinuedAsNew(): Promise<boolean> {
    const { events } = await this.workflow.fetchHistory();
    return !!events?.[0]?.workflowExecutionStartedEventAttributes?.continuedExecutionRunId;
  }

  /** Returns one argument of each call of an activity, or the field at a path in it. A step is argument 0. */
  args(activity: Activity, index: number, ...path: string[]): unknown[] {
    const read = (value: unknown, key: string) => (value as Record<string, unknown> | undefined)?.[key];
    return this.calls
      .filter(({ name }) => name === activity)
      .map(({ args }) => path.reduce(read, args[index]) ?? undefined);
  }

  /**
   * Asserts how the run ended, and the names of its calls in order. After a leading "...", only the last calls are given.
   * A run that released a lock must have recorded the same ending, unless `recorded` says otherwise.
   */
  assert(end: string | undefined, calls: string, recorded = end): void {
    const names: string[] = this.calls.map(({ name }) => name);
    const expected = calls.trim().split(/\s+/);
    const actual = expected[0] === '...' ? ['...', ...names.slice(1 - expected.length)] : names;
    assert.deepEqual({ end: this.end, calls: actual }, { end, calls: expected });
    for (const unlock of ['endRun', 'endPoolRun'] as const) {
      const outcomes = this.args(unlock, 1, 'result', 'outcome');
      for (const [index, reason] of this.args(unlock, 1, 'failure', 'reason').entries())
        assert.equal(reason ?? outcomes[index], recorded);
    }
  }
}

/** Runs a workflow to its end, as if a user had started it. */
export async function runWorkflow(type: string, answers: Answers = {}, input = {}, memo?: Record<string, unknown>) {
  const run = new MockedRun(answers);
  const options = { workflowId: run.workflowId, taskQueue: clusterTaskQueue(CLUSTER), args: [input], memo };
  await temporal.client.workflow.start(type, options);
  return run.waitForEnd();
}

/** Starts the server and the worker for all the tests of a suite. */
export function useWorkflowRuns(): void {
  const mock =
    (name: string) =>
    async (...args: unknown[]) =>
      await runs.get(Context.current().info.workflowExecution?.workflowId ?? '')?.answer(name as Activity, args);
  const running = useMockedActivities(() =>
    Object.fromEntries(Object.keys(DEFAULT_ANSWERS).map((name) => [name, mock(name)])),
  );
  before(() => (temporal = running));
}

/** Gives these answers to successive calls. The last one repeats. */
export function inOrder(...answers: unknown[]) {
  return (call: Call) => resolve(answers.length > 1 ? answers.shift() : answers[0], call);
}

/** Fails the activity for good, with this reason. */
export function fails(reason: string, message = `A mocked ${reason}.`) {
  return () => Promise.reject(ApplicationFailure.nonRetryable(message, reason));
}

/** Signals the workflow while the activity runs, and then answers. */
export function signalThen(signal: string, answer?: unknown, ...args: unknown[]) {
  return (call: Call) => call.workflow.signal(signal, ...args).then(() => resolve(answer, call));
}

/** Cancels the workflow while the activity runs, and then answers. */
export function cancelThen(answer?: unknown) {
  return (call: Call) => call.workflow.cancel().then(() => resolve(answer, call));
}

/** Gives no answer, and runs until the workflow cancels the activity. */
export async function untilCancelled(): Promise<never> {
  for (;;) {
    Context.current().heartbeat();
    await Context.current().sleep(100);
  }
}
