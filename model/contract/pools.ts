// The names of pools, and what passes between a pool's workflow and its activities. Workflows import this file, so it
// must not import zod.

import { CANCELLED, type ReasonAndMessage } from './progress.js';
import type { Reason } from './reasons/index.js';

export const DEFAULT_POOL_NAMESPACE = 'cpaas-system';
/** This ConfigMap in Casement's namespace holds one record for each pool. */
export const POOLS_CONFIG_MAP = 'casement-pools';
/** This Secret in Casement's namespace passes files to `applyPool`, whose argument must not hold a password. */
export const POOL_FILES_SECRET = 'casement-pool-files';

export const POOL_WORKFLOWS = {
  apply: 'applyPool',
  scale: 'scalePool',
  upgrade: 'upgradePool',
  rollback: 'rollbackPool',
  pause: 'pausePool',
  resume: 'resumePool',
  inspect: 'inspectPool',
  tend: 'tendPool',
} as const;

export const CANCELLATION: ReasonAndMessage = { reason: CANCELLED, message: 'The run was cancelled.' };

export type PoolAction = keyof typeof POOL_WORKFLOWS;

/** A pool is a MachineDeployment. */
export interface PoolRef {
  pool: string;
  namespace: string;
}

/** Returns the pool's name in the slots Lease and the mutex. It cannot be a WindowsHost's, which has no slash. */
export const poolHolder = ({ namespace, pool }: PoolRef) => `pool/${namespace}/${pool}`;

export function parsePoolHolder(holder: string): PoolRef | undefined {
  const [kind, namespace, pool] = holder.split('/');
  return kind === 'pool' && namespace && pool ? { namespace, pool } : undefined;
}

export const poolWorkflowId = (cluster: string, ref: PoolRef, action: PoolAction) =>
  `${cluster}/${poolHolder(ref)}/${action}`;

export const pausedMessage = ({ pool }: PoolRef) =>
  `${pool} is paused. A machine that is already out of service is finished first`;

/** The first argument of each activity under a pool's lock: the pool, and what its status should say meanwhile. */
export interface PoolStep extends PoolRef, ReasonAndMessage {}

export interface PoolResult extends PoolRef {
  outcome: 'done' | 'unchanged' | 'planned' | 'paused' | 'resumed';
  message: string;
  /** The steps of the change. */
  plan?: string[];
  warnings?: string[];
  /** The ID of the workflow that was already changing the pool, and continues to. */
  leftTo?: string;
}

/** What a pool's run does next. A wait has `noDeadline` if it is for a user or for the control plane. */
export type Move =
  | ({ do: 'wait'; noDeadline?: boolean } & ReasonAndMessage)
  | ({ do: 'halt' } & ReasonAndMessage)
  | { do: 'repoint' | 'surge' | 'restore' | 'unhook' | 'drain' | 'endDisruption' | 'finish'; message: string }
  | { do: 'resize'; replicas: number; message: string }
  | { do: 'replace' | 'remove'; machine: string; uid: string; hasNode: boolean };

export const waitFor = (reason: Reason, what: string): Move => ({ do: 'wait', reason, message: `Waiting for ${what}` });
export const halt = (reason: Reason, message: string): Move => ({ do: 'halt', reason, message });
export const haltOn = (problem?: ReasonAndMessage) => problem && halt(problem.reason, problem.message);
export const waitWithoutDeadline = (cause?: ReasonAndMessage): Move | undefined =>
  cause && { ...cause, do: 'wait', noDeadline: true };
