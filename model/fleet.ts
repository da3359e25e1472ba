import { z } from 'zod';
import { DurationSchema } from './duration.js';
import { LabelsSchema, TaintSchema } from './node-marks.js';

export const PortSchema = z.int('must be a port number').min(1).max(65535);

export const DrainPolicySchema = z.strictObject({
  timeout: DurationSchema.describe('How long a drain may take before it gives up and backs off. Default 30m.'),
  gracePeriod: DurationSchema.optional().describe("Replaces each pod's own termination grace period."),
  evictUnmanaged: z.boolean().describe('Also evict pods that no controller would recreate. Default false.'),
  ignoreBudgets: z.boolean().describe('Delete pods whose disruption budget refuses the eviction. Default false.'),
});

const RolloutSchema = z.strictObject({
  maxUnavailable: z
    .union(
      [z.int().min(1), z.string().regex(/^(100|[1-9][0-9]?)%$/)],
      'must be a count of at least 1, or a percentage such as 25%',
    )
    .default(1)
    .describe('How many nodes Casement may have out of service at once: a count or a percentage. Default 1.'),
  paused: z.boolean().default(false).describe('Start nothing that takes a node out of service. Default false.'),
});

const SshSchema = z.strictObject({
  port: PortSchema.default(22).describe('For entries with no port of their own. Default 22.'),
  retryFor: DurationSchema.default('30s').describe(
    'How long a run keeps trying a host that is unreachable or refuses the key at first contact. Default 30s.',
  ),
});

const NodeSchema = z.strictObject({
  labels: LabelsSchema.default({}).describe('Labels for every node.'),
  taints: z
    .array(TaintSchema)
    .default([{ key: 'os', value: 'Windows', effect: 'NoSchedule' }])
    .describe('Taints for every node. Default os=Windows:NoSchedule; an empty list gives none.'),
  readyTimeout: DurationSchema.default('15m').describe('How long a node may take to become Ready. Default 15m.'),
  rebootTimeout: DurationSchema.default('30m').describe('How long a restart of Windows may take. Default 30m.'),
});

export const FleetSpecSchema = z.strictObject({
  release: z.string('must name a WindowsRelease').min(1).max(253).describe('The WindowsRelease that nodes should run.'),
  rollout: RolloutSchema.prefault({}),
  drain: DrainPolicySchema.partial().default({}),
  ssh: SshSchema.prefault({}),
  node: NodeSchema.prefault({}),
  allowManualHosts: z
    .boolean()
    .default(false)
    .describe('Let a workflow provision a host that windows-instances does not list. Default false.'),
});

const ProblemSchema = z.object({ reason: z.string(), message: z.string(), entry: z.string().optional() });

const HaltSchema = z.object({ target: z.string(), host: z.string(), message: z.string() });

export const FleetStatusSchema = z.object({
  hosts: z.int().optional(),
  ready: z.int().optional(),
  upToDate: z.int().optional(),
  reason: z.string().optional(),
  message: z.string().optional(),
  problems: z.array(ProblemSchema).optional(),
  halt: HaltSchema.optional().describe('Set when a node failed on this target; no other node is moved to it.'),
});

export type FleetSpec = z.infer<typeof FleetSpecSchema>;
export type FleetStatus = z.infer<typeof FleetStatusSchema>;
export type DrainPolicy = z.infer<typeof DrainPolicySchema>;
export type Problem = z.infer<typeof ProblemSchema>;
export type Halt = z.infer<typeof HaltSchema>;

export function drainPolicy(fleet: FleetSpec, overrides: Partial<DrainPolicy>): DrainPolicy {
  return { timeout: '30m', evictUnmanaged: false, ignoreBudgets: false, ...fleet.drain, ...overrides };
}

export function slotLimit({ rollout: { maxUnavailable } }: FleetSpec, nodeCount: number): number {
  if (typeof maxUnavailable === 'number') return maxUnavailable;
  return Math.max(1, Math.floor((parseInt(maxUnavailable, 10) * nodeCount) / 100));
}
