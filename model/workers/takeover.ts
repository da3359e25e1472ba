// What a worker does about an open run that it may not be able to continue.

import type { WorkerId } from './worker-id.js';

export interface OpenRun {
  kind: 'reconciler' | 'mutex' | 'child' | 'byHand';
  /** The cluster in its memo. */
  startedFor?: string;
  /** The worker that completed its first task. `unknown` is one of Casement 0.1. */
  begunBy?: WorkerId | 'unknown';
  /** It is on the task queue of a name that the cluster no longer has. */
  hasFormerName: boolean;
  isCancelled: boolean;
  /** A WindowsHost names it as its workflow. */
  hasHost: boolean;
  /** A pool's record holds its change, and it is carrying that out. */
  drivesPool: boolean;
}

/**
 * - `restart`: start it again with the same input.
 * - `terminate`: it is not to go on, or else the reconciler starts it again.
 * - `endAsCancelled`: start a run that only records the cancellation and leaves the node safe.
 * - `tendPool`: start it again as `tendPool`, since its input may no longer apply to the pool as it is now.
 */
export type Takeover = 'keep' | 'restart' | 'terminate' | 'endAsCancelled' | 'tendPool';

function canContinue({ kind, startedFor, begunBy, hasFormerName }: OpenRun, self: WorkerId): boolean {
  // The reconciler's memo is what keeps the cluster's name from other clusters.
  if (hasFormerName || (kind === 'reconciler' && !startedFor)) return false;
  return !begunBy || (begunBy !== 'unknown' && begunBy.build === self.build);
}

function replacementOf(run: OpenRun): Takeover {
  if (run.kind === 'reconciler') return run.hasFormerName ? 'terminate' : 'restart';
  if (run.isCancelled) return run.hasHost ? 'endAsCancelled' : 'terminate';
  if (run.kind !== 'byHand') return 'terminate';
  return run.drivesPool ? 'tendPool' : 'restart';
}

export function takeoverOf(run: OpenRun, self: WorkerId): Takeover {
  const cluster = run.startedFor ?? (typeof run.begunBy === 'object' ? run.begunBy.cluster : self.cluster);
  if (cluster !== self.cluster) return 'terminate';
  return canContinue(run, self) ? 'keep' : replacementOf(run);
}
