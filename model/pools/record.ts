// What Casement keeps about a pool: a record in its own namespace, and a note on the MachineDeployment.

import { z } from 'zod';
import { ReasonSchema } from '../api/conditions.js';
import { DrainPolicySchema } from '../api/drain-policy.js';
import { DurationSchema } from '../api/duration.js';
import { API_GROUP } from '../contract/names.js';
import { POOLS_CONFIG_MAP, type PoolRef } from '../contract/pools.js';
import type { KubeObject } from '../kubernetes/objects.js';
import { CasementError } from '../util/errors.js';
import { mergeJson, parseJson } from '../util/json.js';
import { RevisionSchema, StrategySchema } from './cluster-api.js';

const ROLLOUT_ANNOTATION = `${API_GROUP}/rollout`;
export const DEFAULT_TIMEOUT = '30m';

const flag = z.boolean().optional();

export const OptionsSchema = z.object({
  timeout: DurationSchema.optional(),
  drain: DrainPolicySchema.partial().optional(),
  ignorePause: flag,
  ignoreWindow: flag,
  ignoreUnhealthy: flag,
});

/** Where a pool is being taken. With this and the cluster, any run can carry on. */
const OperationSchema = z.object({
  action: z.enum(['apply', 'scale', 'upgrade', 'rollback']),
  /** Of the MachineDeployment, since a namesake is another pool. */
  uid: z.string().optional(),
  /** Unset once the pool has had them. */
  replicas: z.int().optional(),
  /** The UIDs of the machines that are to go first. */
  remove: z.array(z.string()).optional(),
  /** Unset when no machine is to be replaced. */
  target: RevisionSchema.optional(),
  /** The deployment has had the target, so any other template is somebody else's doing. */
  repointed: flag,
  /** The strategy to end with, where a file gives one. */
  strategy: StrategySchema.optional(),
  awaitsNodes: flag,
  options: OptionsSchema,
});

const VictimSchema = z.object({
  name: z.string(),
  uid: z.string(),
  node: z.object({ name: z.string(), uid: z.string().optional() }).optional(),
  /** Set for a removal: the deployment's replicas before it, with any surge. */
  replicas: z.int().optional(),
  /** Somebody else had marked it for deletion, so the mark stays if it is spared. */
  wasMarked: flag,
});

/** One outage: from the choice of a machine until the pool has made up for it. */
const TurnSchema = z.object({
  /** Unset once the machine has been spared. */
  victim: VictimSchema.optional(),
  holdsSlot: z.boolean(),
  /** The UIDs of the machines from before the outage. Any other is a replacement. */
  peers: z.array(z.string()),
  /** The replacements of an earlier outage that this one goes on with, and the template that the pool had then. */
  earlier: z.array(z.string()),
  revision: z.string(),
});

const NoticeSchema = z.object({ reason: ReasonSchema, message: z.string() });

const RecordSchema = z.object({
  version: z.literal(1),
  /** The claim: the one run that may change the pool. It `drives` once the operation is its own. */
  run: z
    .object({ workflowId: z.string(), runId: z.string(), action: z.string(), drives: flag })
    .extend(NoticeSchema.partial().shape)
    .optional(),
  operation: OperationSchema.optional(),
  /** Why the operation is unfinished, and waits for a person. */
  stopped: NoticeSchema.optional(),
  paused: flag,
  /** The run is waiting for a slot. */
  queued: flag,
  turn: TurnSchema.optional(),
});

/** On the deployment itself, so that it is written in the same patch as the change that it describes. */
const RolloutNoteSchema = z.object({
  version: z.literal(1),
  /** The deployment's own strategy. Set for as long as a rollout is unfinished. */
  restore: StrategySchema.optional(),
  /** What a rollback goes to. */
  previous: RevisionSchema.optional(),
  /** The revision that Casement last set. After any other, `previous` is out of date. */
  latest: z.string().optional(),
  /** The replicas that Casement has set, of which one is its surge. Any other number is somebody else's. */
  surgedTo: z.int().optional(),
});

export type Options = z.infer<typeof OptionsSchema>;
export type Operation = z.infer<typeof OperationSchema>;
export type Victim = z.infer<typeof VictimSchema>;
export type Turn = z.infer<typeof TurnSchema>;
export type PoolRecord = z.infer<typeof RecordSchema>;
export type RolloutNote = z.infer<typeof RolloutNoteSchema>;

const EMPTY_RECORD: PoolRecord = { version: 1 };

/** Replicas are a step to make once, not a number to hold: after it, an autoscaler or a person may change them. */
export function withReplicasAt(operation: Operation, replicas: number): Operation {
  return operation.replicas === replicas ? { ...operation, replicas: undefined } : operation;
}

export function withOptions(operation: Operation, options: Options): Operation {
  return { ...operation, options: mergeJson(operation.options, options) };
}

/** For a run that finds another's claim. */
export function poolBusy({ pool }: PoolRef, workflowId: string): CasementError {
  const remedy = `Wait for it, or end it with "casement pool cancel ${pool}".`;
  return new CasementError('PoolBusy', `${workflowId} is at work on ${pool}. ${remedy} Nothing was changed.`);
}

function unreadable(what: string): CasementError {
  const remedy = 'Use the version of Casement that wrote it, or remove it.';
  return new CasementError('UnknownFormat', `${what} is damaged, or of a later format. ${remedy}`);
}

export const tryRecord = (text: string | undefined) => parseJson(RecordSchema, text);

export function parseRecord(key: string, text: string | undefined): PoolRecord {
  const record = text === undefined ? EMPTY_RECORD : tryRecord(text);
  if (!record) throw unreadable(`Key ${key} of ConfigMap ${POOLS_CONFIG_MAP}`);
  return record;
}

export function rolloutNoteOf({ metadata }: KubeObject): RolloutNote {
  const text = metadata.annotations?.[ROLLOUT_ANNOTATION];
  const note = text === undefined ? { version: 1 as const } : parseJson(RolloutNoteSchema, text);
  if (!note) throw unreadable(`Annotation ${ROLLOUT_ANNOTATION} of MachineDeployment ${metadata.name}`);
  return note;
}

export const rolloutNotePatch = (note: RolloutNote) => ({
  metadata: { annotations: { [ROLLOUT_ANNOTATION]: JSON.stringify(note) } },
});

/** Without a readable record nothing says that the machine is back, so the slot stays until a run or a person frees it. */
export const keepsSlot = (record: PoolRecord | undefined) => !record || !!record.turn?.holdsSlot || !!record.queued;

/** Something must look after the pool, if its run does not. */
export const isUnsettled = ({ run, turn }: PoolRecord) => run !== undefined || turn !== undefined;
