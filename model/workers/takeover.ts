// Decides what a worker does with an open run that it may not be able to continue.

import { clusterTaskQueue, RECONCILER_MEMO, reconcilerId } from '../contract/names.js';
import type { WorkerId } from './worker-id.js';

export interface OpenRun {
  kind: 'reconciler' | 'mutex' | 'child' | 'byHand';
  /** The cluster in the run's memo. */
  startedFor?: string;
  /** The worker that completed the run's first task. It is `0.1` for a run of Casement 0.1. */
  begunBy?: WorkerId | '0.1';
  /** The run is on the task queue of a name that the cluster no longer has. */
  hasFormerName: boolean;
  isCancelled?: boolean;
  /** A WindowsHost names the run as its workflow. */
  hasHost?: boolean;
  /** The run is carrying out the change that a pool's record holds. */
  changesPool?: boolean;
}

/**
 * - `restart`: start it again with the same input.
 * - `terminate`: it is not to go on, or else the reconciler starts it again.
 * - `endAsCancelled`: start a run that only records the cancellation and leaves the node safe.
 * - `tendPool`: start it again as `tendPool`, since its input may no longer apply to the pool as it is now.
 */
export type Takeover = 'keep' | 'restart' | 'terminate' | 'endAsCancelled' | 'tendPool';

/**
 * Whether the reconciler of Casement 0.1 started the run. It set no memo, so the run would count as a person's and skip
 * the first host. No worker begins such a run. The takeover terminates it, and the reconciler starts it again.
 */
export function isUnmarkedChild(taskQueue: string, memo?: Record<string, unknown>, parentId?: string | null) {
  const [cluster = ''] = parentId?.split('/') ?? [];
  return parentId === reconcilerId(cluster) && taskQueue === clusterTaskQueue(cluster) && !memo?.[RECONCILER_MEMO];
}

function canContinue({ kind, startedFor, begunBy, hasFormerName }: OpenRun, self: WorkerId): boolean {
  // A reconciler needs its memo, which stops other clusters from using this cluster's name.
  if (hasFormerName || (kind === 'reconciler' && !startedFor)) return false;
  return !begunBy || (begunBy !== '0.1' && begunBy.build === self.build);
}

function chooseReplacement(run: OpenRun): Takeover {
  if (run.kind === 'reconciler') return run.hasFormerName ? 'terminate' : 'restart';
  if (run.isCancelled) return run.hasHost ? 'endAsCancelled' : 'terminate';
  if (run.kind !== 'byHand') return 'terminate';
  return run.changesPool ? 'tendPool' : 'restart';
}

export function decideTakeover(run: OpenRun, self: WorkerId): Takeover {
  const cluster = run.startedFor ?? (typeof run.begunBy === 'object' ? run.begunBy.cluster : self.cluster);
  if (cluster !== self.cluster) return 'terminate';
  return canContinue(run, self) ? 'keep' : chooseReplacement(run);
}
