// What Casement stores about a pool: a record in its own namespace, and an annotation on the MachineDeployment.

import { z } from 'zod';
import { ReasonSchema } from '../api/conditions.js';
import { DrainPolicySchema } from '../api/drain-policy.js';
import { DurationSchema } from '../api/duration.js';
import { API_GROUP } from '../contract/names.js';
import { POOLS_CONFIG_MAP, type PoolRef } from '../contract/pools.js';
import type { KubeObject } from '../kubernetes/objects.js';
import { CasementError } from '../util/errors.js';
import { parseJson } from '../util/json.js';
import { StrategySchema, TemplateRevisionSchema } from './cluster-api/objects.js';

const ROLLOUT_ANNOTATION = `${API_GROUP}/rollout`;
export const DEFAULT_TIMEOUT = '30m';

const flag = z.boolean().optional();

export const PoolOptionsSchema = z.object({
  timeout: DurationSchema.optional(),
  drain: DrainPolicySchema.partial().optional(),
  ignorePause: flag.describe('Continue even if the pool or the fleet is paused.'),
  ignoreWindow: flag.describe("Continue outside the fleet's maintenance windows, which also apply to pools."),
  ignoreUnhealthy: flag.describe(
    'Delete a machine that is in service even if another one of its pool is down, or is new and does not work.',
  ),
});

/** The state that a pool is being changed to. Any run can continue from this and the cluster's state. */
const OperationSchema = z.object({
  action: z.enum(['apply', 'scale', 'upgrade', 'rollback']),
  /** The UID of the MachineDeployment. One that is created again with the same name is another pool. */
  uid: z.string().optional(),
  /** The replicas to scale to. It is unset once the pool has had that number. */
  replicas: z.int().optional(),
  /** The UIDs of the machines to remove first. */
  remove: z.array(z.string()).optional(),
  /** The revision to roll out. It is unset when no machine is to be replaced. */
  target: TemplateRevisionSchema.optional(),
  /** Casement has set the target on the MachineDeployment, so any other template was set by something else. */
  repointed: flag,
  /** The strategy to end with, if a pool file sets one. */
  strategy: StrategySchema.optional(),
  /** The operation finishes only when every machine works. */
  awaitsNodes: flag,
  options: PoolOptionsSchema,
});

const MachineToDeleteSchema = z.object({
  name: z.string(),
  uid: z.string(),
  node: z.object({ name: z.string(), uid: z.string().optional() }).optional(),
  /** Only for a scale-down: the MachineDeployment's replicas before it, including any surge. */
  replicas: z.int().optional(),
  /** The Machine already had the delete-machine annotation, so Casement does not remove that. */
  wasMarked: flag,
});

/** A disruption lasts from the choice of a machine until that is removed, or its replacement is in service. */
const DisruptionSchema = z.object({
  /** This is unset once Casement has decided to keep the machine after all. */
  machineToDelete: MachineToDeleteSchema.optional(),
  holdsSlot: z.boolean(),
  /** The UIDs of the machines from before the disruption. Any other machine is a replacement. */
  peers: z.array(z.string()),
  /** The UIDs of the replacements that an earlier, unfinished disruption left behind. */
  earlier: z.array(z.string()),
  /** The key of the pool's revision when the machine was chosen. */
  revision: z.string(),
});

const ReasonAndMessageSchema = z.object({ reason: ReasonSchema, message: z.string() });

const RecordSchema = z.object({
  version: z.literal(1),
  /** The lock: the one run that may change the pool. It first checks its change, and then `ownsOperation`. */
  run: z
    .object({ workflowId: z.string(), runId: z.string(), action: z.string(), ownsOperation: flag })
    .extend(ReasonAndMessageSchema.partial().shape)
    .optional(),
  operation: OperationSchema.optional(),
  /** Why the operation stopped before it finished. It continues only when a user resumes it. */
  stopped: ReasonAndMessageSchema.optional(),
  paused: flag,
  /** The run is waiting for a slot. */
  queued: flag,
  disruption: DisruptionSchema.optional(),
});

/** This is an annotation of the MachineDeployment, so that it is written in the same patch as what it describes. */
const RolloutStateSchema = z.object({
  version: z.literal(1),
  /** The MachineDeployment's own strategy. It is set only while a rollout is unfinished. */
  restore: StrategySchema.optional(),
  /** The revision that a rollback returns to. */
  previous: TemplateRevisionSchema.optional(),
  /** The key of the revision that Casement last set. If the pool has any other, `previous` is out of date. */
  latest: z.string().optional(),
  /** The replicas that Casement set for its surge. Any other number was set by something else. */
  surgedTo: z.int().optional(),
});

export type PoolOperation = z.infer<typeof OperationSchema>;
export type MachineToDelete = z.infer<typeof MachineToDeleteSchema>;
export type MachineDisruption = z.infer<typeof DisruptionSchema>;
export type PoolRecord = z.infer<typeof RecordSchema>;
export type PoolLockHolder = NonNullable<PoolRecord['run']>;
export type RolloutState = z.infer<typeof RolloutStateSchema>;

/** Clears the operation's replicas once the pool has them. An autoscaler or a user may then change them again. */
export const withReplicasAt = (operation: PoolOperation, replicas: number): PoolOperation =>
  operation.replicas === replicas ? { ...operation, replicas: undefined } : operation;

export function poolBusy({ pool }: PoolRef, workflowId: string): CasementError {
  const remedy = `Wait for it, or end it with "casement pool cancel ${pool}".`;
  return new CasementError('PoolBusy', `${workflowId} is at work on ${pool}. ${remedy} Nothing was changed.`);
}

function unreadable(what: string): CasementError {
  const remedy = 'Use the version of Casement that wrote it, or remove it.';
  return new CasementError('UnknownFormat', `${what} is damaged, or has a later format. ${remedy}`);
}

/** Three keys have other names in the stored JSON. Version 0.1 reads and writes the same records, so they must stay. */
const STORED_KEYS = Object.entries({ disruption: 'turn', machineToDelete: 'victim', ownsOperation: 'drives' });
export const formatRecord = (record: PoolRecord) =>
  STORED_KEYS.reduce((json, [key, stored]) => json.replace(`"${key}":`, `"${stored}":`), JSON.stringify(record));

/** Returns `undefined` for a record that is missing or cannot be read. */
export function tryRecord(text = ''): PoolRecord | undefined {
  const json = STORED_KEYS.reduce((all, [key, stored]) => all.replace(RegExp(`"${stored}"\\s*:`), `"${key}":`), text);
  return parseJson(RecordSchema, json);
}

export function parseRecord(key: string, text: string | undefined): PoolRecord {
  const record = text === undefined ? { version: 1 as const } : tryRecord(text);
  if (!record) throw unreadable(`Key ${key} of ConfigMap ${POOLS_CONFIG_MAP}`);
  return record;
}

export function readRolloutState({ metadata }: KubeObject): RolloutState {
  const text = metadata.annotations?.[ROLLOUT_ANNOTATION];
  const rolloutState = text === undefined ? { version: 1 as const } : parseJson(RolloutStateSchema, text);
  if (!rolloutState) throw unreadable(`Annotation ${ROLLOUT_ANNOTATION} of MachineDeployment ${metadata.name}`);
  return rolloutState;
}

export const rolloutStatePatch = (rolloutState: RolloutState) => ({
  metadata: { annotations: { [ROLLOUT_ANNOTATION]: JSON.stringify(rolloutState) } },
});

/** A record that cannot be read does not show that the machine is back, so it keeps the slot until that is released. */
export const keepsSlot = (record: PoolRecord | undefined) =>
  !record || !!record.disruption?.holdsSlot || !!record.queued;

/** Says whether the pool has a lock or a disruption. If its run has ended, `tendPool` must clean those up. */
export const needsCleanup = ({ run, disruption }: PoolRecord) => run !== undefined || disruption !== undefined;

export const onlyCleansUp = ({ action, ownsOperation }: PoolLockHolder) => action === 'tend' && !ownsOperation;
