import { z } from 'zod';
import { ClusterFactsSchema } from '../kubernetes/cluster-facts.js';
import { AddressSchema, PortSchema } from './address.js';
import { CONDITION_FIELDS, ReasonSchema } from './conditions.js';
import { DrainPolicySchema } from './drain-policy.js';
import { DurationSchema, PositiveDurationSchema } from './duration.js';
import { HostKeySchema } from './host-key.js';
import { TimeZoneSchema, WindowSchema } from './maintenance.js';
import { LabelsSchema, TaintSchema } from './node-marks.js';
import { NodeSettingsSchema } from './node-settings.js';
import { ReleaseSpecSchema } from './release.js';
import { RemovalSchema } from './removal-status.js';
import { SETTINGS_FIELDS } from './settings-spec.js';
import { VersionsSchema } from './versions.js';

const shareSchema = (least: number) =>
  z.union(
    [z.int().min(least), z.string().regex(/^(100|[1-9][0-9]?)%$/)],
    `must be a count of at least ${least}, or a percentage such as 25%`,
  );

const CanarySchema = z.strictObject({
  count: z.int().min(1).default(1).describe('How many nodes go first. Default 1.'),
  selector: LabelsSchema.default({}).describe('Labels that a canary must have. Default: any node.'),
  soak: DurationSchema.default('0s').describe('How long they must stay Ready before the rest follow. Default 0s.'),
  approval: z.boolean().default(false).describe('Then also wait for "casement rollout approve". Default false.'),
});

const RolloutSettingsSchema = z.strictObject({
  maxUnavailable: shareSchema(1)
    .default(1)
    .describe('How many nodes Casement may have out of service at once: a count or a percentage. Default 1.'),
  maxUnhealthy: shareSchema(0)
    .default('40%')
    .describe('A rollout waits while more nodes than this are down for other reasons. Default 40%.'),
  paused: z.boolean().default(false).describe('Start nothing that takes a node out of service. Default false.'),
  probation: DurationSchema.default('5m').describe(
    'How long a changed node is watched after its uncordon. If it fails, it goes back and the rollout halts. Default 5m.',
  ),
  canary: CanarySchema.optional().describe('Nodes that go first.'),
  windows: z.array(WindowSchema).default([]).describe('If any is given, nothing disruptive starts outside them.'),
  timeZone: TimeZoneSchema.default('UTC').describe("The windows' time zone, such as Europe/Berlin. Default UTC."),
});

const BastionSchema = z.strictObject({
  address: AddressSchema.describe('An IPv4 address or a DNS name.'),
  port: PortSchema.default(22).describe('Default 22.'),
  username: z.string().min(1).max(256).describe('The user on the bastion. It needs no shell, only TCP forwarding.'),
  keySecret: z.string().min(1).max(253).describe("The Secret whose private-key.pem is that user's key."),
  hostKey: HostKeySchema.describe("The bastion's public host key, or its SHA256: fingerprint."),
});

const SshSchema = z.strictObject({
  port: PortSchema.default(22).describe('For entries with no port of their own. Default 22.'),
  retryFor: DurationSchema.default('30s').describe(
    'How long a run keeps trying a host that is unreachable or refuses the key at first contact. Default 30s.',
  ),
  bastion: BastionSchema.optional().describe('Every connection to a host goes through it.'),
  strictHostKeys: z
    .boolean()
    .default(false)
    .describe('Never pin a host key at first contact: it must be given in advance. Default false.'),
});

const NodeSchema = z.strictObject({
  labels: LabelsSchema.default({}).describe('Labels for every node.'),
  taints: z
    .array(TaintSchema)
    .default([{ key: 'os', value: 'Windows', effect: 'NoSchedule' }])
    .describe('Taints for every node. Default os=Windows:NoSchedule; an empty list gives none.'),
  readyTimeout: PositiveDurationSchema.default('15m').describe(
    'How long a node may take to become Ready. Default 15m.',
  ),
  rebootTimeout: PositiveDurationSchema.default('30m').describe('How long a restart of Windows may take. Default 30m.'),
  settleFor: DurationSchema.default('10s').describe(
    'How long a restarted node must be Ready, with no further restart, before it is uncordoned. Default 10s.',
  ),
});

export const FleetSpecSchema = z.strictObject({
  release: z.string('must name a WindowsRelease').min(1).max(253).describe('The WindowsRelease that nodes should run.'),
  rollout: RolloutSettingsSchema.prefault({}),
  drain: DrainPolicySchema.partial().default({}),
  ssh: SshSchema.prefault({}),
  node: NodeSchema.prefault({}),
  ...SETTINGS_FIELDS,
  auditInterval: DurationSchema.default('1h').describe(
    'How often each host is checked for drift. With 0s, only when its Node turns NotReady. Default 1h.',
  ),
  removalGrace: DurationSchema.default('10m').describe(
    'How long removal waits when windows-instances is deleted, or one edit unlists most hosts. Default 10m.',
  ),
  allowManualHosts: z
    .boolean()
    .default(false)
    .describe('Let a workflow provision a host that windows-instances does not list. Default false.'),
});

const ProblemSchema = z.object({
  reason: ReasonSchema,
  message: z.string(),
  entry: z.string().optional(),
  host: z.string().optional().describe('The WindowsHost, if the problem is with one alone.'),
});

export const HaltSchema = z.object({ target: z.string(), host: z.string(), message: z.string() });

const RolloutSchema = z.object({
  target: z.string().describe('Fingerprint of the desired state that is wanted.'),
  release: z.string(),
  asked: z.string().optional().describe('Fingerprint of the release, settings and cluster facts behind the target.'),
  canaries: z.array(z.string()).optional().describe('By WindowsHost.'),
  soakingSince: z.string().optional(),
  approved: z.boolean().optional(),
  canaryPassed: z.boolean().optional(),
  from: VersionsSchema.optional().describe('The last good versions when it began.'),
  to: VersionsSchema.optional(),
  downgradeFrom: VersionsSchema.optional().describe('Nodes with versions up to these may go down to the release.'),
});

const LastGoodSchema = z.object({
  target: z.string(),
  release: ReleaseSpecSchema.extend({ name: z.string() }),
  facts: ClusterFactsSchema,
  settings: NodeSettingsSchema.optional(),
});

export const FleetStatusSchema = z.object({
  ...CONDITION_FIELDS,
  hosts: z.int().optional(),
  ready: z.int().optional(),
  upToDate: z.int().optional(),
  reason: ReasonSchema.optional(),
  message: z.string().optional(),
  problems: z.array(ProblemSchema).optional(),
  warnings: z.array(ProblemSchema).optional().describe('Where nodes do not do all that the settings ask.'),
  paused: z.boolean().optional().describe('Set by "casement rollout pause".'),
  rollout: RolloutSchema.optional(),
  lastGood: LastGoodSchema.optional().describe('What the last finished rollout brought. New hosts get it meanwhile.'),
  removals: z.array(RemovalSchema).optional().describe('Hosts that are no longer listed.'),
  halt: HaltSchema.optional().describe('Set when a node failed on this target; no other node is moved to it.'),
  lastGoodSettings: z.string().optional().describe('Fingerprint of the live settings that a first host last proved.'),
  settingsHalt: HaltSchema.optional().describe('Set when the first host failed on these live settings.'),
});

export type FleetSpec = z.infer<typeof FleetSpecSchema>;
export type SshSettings = z.infer<typeof SshSchema>;
export type FleetStatus = z.infer<typeof FleetStatusSchema>;
export type Problem = z.infer<typeof ProblemSchema>;
export type Canary = z.infer<typeof CanarySchema>;
export type Rollout = z.infer<typeof RolloutSchema>;
export type Halt = z.infer<typeof HaltSchema>;

/** A count, or a percentage of `total` rounded down. */
export function shareOf(share: number | string, total: number): number {
  return typeof share === 'number' ? share : Math.floor((parseInt(share, 10) * total) / 100);
}

export const isPaused = (fleet?: { spec: FleetSpec; status: FleetStatus }) =>
  !!fleet?.spec.rollout.paused || !!fleet?.status.paused;

export function slotLimit({ rollout }: FleetSpec, nodeCount: number): number {
  return Math.max(1, shareOf(rollout.maxUnavailable, nodeCount));
}
