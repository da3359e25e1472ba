// Names, and what passes between a pool's workflow and its activities. Workflows import this: no zod here.

import { CANCELLED, type Notice } from './progress.js';

export const DEFAULT_POOL_NAMESPACE = 'cpaas-system';
/** In Casement's namespace: one record for each pool. */
export const POOLS_CONFIG_MAP = 'casement-pools';
/** In Casement's namespace: files on their way to a workflow, whose argument must not hold a password. */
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

export const CANCELLATION: Notice = { reason: CANCELLED, message: 'It was cancelled.' };

export type PoolAction = keyof typeof POOL_WORKFLOWS;

/** A pool is a MachineDeployment. */
export interface PoolRef {
  pool: string;
  namespace: string;
}

const HOLDER_PREFIX = 'pool/';

/** How the slots Lease and the mutex call a pool. No WindowsHost has a slash in its name. */
export const holderOf = ({ namespace, pool }: PoolRef) => `${HOLDER_PREFIX}${namespace}/${pool}`;

export function poolOfHolder(holder: string): PoolRef | undefined {
  const [, namespace, pool] = holder.split('/');
  return holder.startsWith(HOLDER_PREFIX) && namespace && pool ? { namespace, pool } : undefined;
}

export const poolWorkflowId = (cluster: string, ref: PoolRef, action: PoolAction) =>
  `${cluster}/${holderOf(ref)}/${action}`;

export const pausedMessage = ({ pool }: PoolRef) =>
  `${pool} is paused. A machine that is already out of service is finished first`;

/** The first argument of each activity under a pool's lock: the pool, and what its status should say meanwhile. */
export interface PoolStep extends PoolRef, Notice {}

export interface PoolResult extends PoolRef {
  outcome: 'done' | 'unchanged' | 'planned' | 'paused' | 'resumed';
  message: string;
  /** What the change consists of. */
  plan?: string[];
  warnings?: string[];
  /** The workflow that was already at work, and goes on. */
  leftTo?: string;
}

/** What to do next. A `patient` wait is for a person or the control plane, and has no deadline. */
export type Move =
  | ({ do: 'wait'; patient?: boolean } & Notice)
  | ({ do: 'halt' } & Notice)
  | { do: 'repoint' | 'surge' | 'restore' | 'unhook' | 'drain' | 'endTurn' | 'finish'; message: string }
  | { do: 'resize'; replicas: number; message: string }
  | { do: 'replace' | 'remove'; machine: string; uid: string; hasNode: boolean };

export type Wait = Extract<Move, { do: 'wait' }>;
export type Halt = Extract<Move, { do: 'halt' }>;
