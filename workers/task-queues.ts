import { readFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { Worker, type WorkerOptions } from '@temporalio/worker';
import {
  TASK_QUEUE_CONCURRENCY,
  workerTaskQueue,
  type Admission,
  type TaskQueue,
} from '../model/contract/task-queues.js';
import { fingerprint, sha256 } from '../model/util/hash.js';
import { formatIdentity, formatWorkerId, type WorkerId } from '../model/workers/worker-id.js';

const TASK_QUEUES = Object.keys(TASK_QUEUE_CONCURRENCY) as TaskQueue[];

/** Reads the two bundles that make up a worker. The ID changes with any change to a workflow or an activity. */
export function readBuild(folder = new URL('.', import.meta.url)) {
  const read = (file: string) => readFileSync(new URL(file, folder), 'utf8');
  const workflowCode = read('workflow-bundle.js');
  return { id: fingerprint([sha256(workflowCode), sha256(read('command.js'))]), workflowCode };
}

interface WorkersSetup extends WorkerOptions {
  self: WorkerId;
  workflowCode: string;
  /** Whether this worker may begin the run. */
  owns: (memo?: Record<string, unknown>, parentId?: string) => Promise<boolean>;
}

/** Creates one Temporal worker for workflows, and one for each activity task queue. */
export function createWorkers(setup: WorkersSetup, concurrency = TASK_QUEUE_CONCURRENCY): Promise<Worker[]> {
  const { self, workflowCode, owns, activities, ...rest } = setup;
  const id = formatWorkerId(self);
  const options = { ...rest, identity: formatIdentity(`${process.pid}@${hostname()}`, self) };
  const admission: Admission = { admitRun: async (memo, parentId) => ((await owns(memo, parentId)) ? id : null) };
  const forWorkflows = Worker.create({
    ...options,
    // The ID goes on the bundle's first line, so that the source map stays valid.
    workflowBundle: { code: `globalThis.casementWorkerId = ${JSON.stringify(id)}; ${workflowCode}` },
    activities: admission,
    enableNonLocalActivities: false,
    // How long a dead worker's workflows wait before another worker gets them.
    stickyQueueScheduleToStartTimeout: '2s',
  });
  const forTaskQueue = (queue: TaskQueue) =>
    Worker.create({
      ...options,
      activities,
      taskQueue: workerTaskQueue(options.taskQueue, queue, id),
      maxConcurrentActivityTaskExecutions: concurrency[queue],
      // A cancellation reaches an activity only with a heartbeat.
      maxHeartbeatThrottleInterval: '1s',
    });
  return Promise.all([forWorkflows, ...TASK_QUEUES.map(forTaskQueue)]);
}

/** Runs the workers until `work` ends or one of them fails, then shuts them all down in parallel. */
export async function runUntil(workers: Worker[], work: () => Promise<unknown>): Promise<void> {
  const running = workers.map((worker) => worker.run());
  try {
    await Promise.race([work(), ...running]);
  } finally {
    for (const worker of workers) if (worker.getState() === 'RUNNING') worker.shutdown();
    await Promise.allSettled(running);
  }
  await Promise.all(running);
}
