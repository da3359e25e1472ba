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

export const laneQueue = (taskQueue: string, lane: Lane) => (lane === 'main' ? taskQueue : `${taskQueue}/${lane}`);
