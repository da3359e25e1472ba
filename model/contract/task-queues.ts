// A cluster's activities use three task queues, so that one kind of work never keeps another waiting.

/**
 * - `main`: the reconciler, the mutex, pools, drains, and all that a run does while it has or is next for a slot.
 * - `hosts`: the other steps on hosts. Each has at most one SSH connection.
 * - `uploads`: staging a release's files.
 */
export type TaskQueue = 'main' | 'hosts' | 'uploads';

/** How many activities one worker runs at once from each task queue. The rest wait in Temporal for any worker. */
export const TASK_QUEUE_CONCURRENCY: Record<TaskQueue, number> = { main: 500, hosts: 100, uploads: 16 };

/** Names a task queue that only workers of one cluster and build poll, so that no other gets a run's activity. */
export const workerTaskQueue = (prefix: string, queue: TaskQueue, workerId: string) => `${prefix}/${queue}/${workerId}`;

/** The local activity with which every run begins. */
export interface Admission {
  /** Returns the worker's ID, or `null` if the run belongs to another cluster or is to be taken over. */
  admitRun: (memo?: Record<string, unknown>, parentId?: string) => Promise<string | null>;
}
