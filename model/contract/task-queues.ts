// A cluster's activities go by three task queues, so that no amount of one kind of work keeps another waiting.
// Workflows import this: no zod here.

/**
 * - `main`: the reconciler, the mutex, pools, drains, and all that a run does while it has or is next for a slot.
 * - `hosts`: the other steps on hosts. Each has at most one SSH connection.
 * - `uploads`: staging a release's files.
 */
export type Lane = 'main' | 'hosts' | 'uploads';

/** How many activities of each lane one worker runs at once. The rest wait in Temporal, for any worker. */
export const LANE_WIDTHS: Record<Lane, number> = { main: 500, hosts: 100, uploads: 16 };

/** Only workers of one cluster and one build poll it, so no other is ever given a run's activity. */
export const laneQueue = (taskQueue: string, lane: Lane, workerId: string) => `${taskQueue}/${lane}/${workerId}`;

/** The local activity with which every run begins. */
export interface Admission {
  /** Gives the worker's ID, or `null` if a run with this memo is another cluster's. */
  admitRun: (memo?: Record<string, unknown>) => Promise<string | null>;
}
