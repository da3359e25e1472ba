import { Worker, type WorkerOptions } from '@temporalio/worker';
import { LANE_WIDTHS, laneQueue, type Lane } from '../model/lanes.js';

const LANES = Object.keys(LANE_WIDTHS) as Lane[];

/** One of Temporal's workers for each lane. Workflows run on the main one. */
export function createWorkers({ workflowBundle, ...options }: WorkerOptions, widths = LANE_WIDTHS): Promise<Worker[]> {
  const create = (lane: Lane) =>
    Worker.create({
      ...options,
      ...(lane === 'main' && { workflowBundle }),
      taskQueue: laneQueue(options.taskQueue, lane),
      maxConcurrentActivityTaskExecutions: widths[lane],
      // A cancellation reaches an activity only with a heartbeat.
      maxHeartbeatThrottleInterval: '1s',
      // How long a dead worker's workflows wait before another worker gets them.
      stickyQueueScheduleToStartTimeout: '2s',
    });
  return Promise.all(LANES.map(create));
}

/** Runs them until the work ends, or one of them fails, and stops them side by side. */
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
