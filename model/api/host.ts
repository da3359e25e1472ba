import { z } from 'zod';
import { HOST_WORKFLOWS, INSTANCES_CONFIG_MAP, type HostAction } from '../contract/names.js';
import { CasementError } from '../util/errors.js';
import { fingerprint } from '../util/hash.js';
import { listSome } from '../util/text.js';
import { PullSchema } from '../verification/pulls.js';
import { PortSchema } from './address.js';
import { CONDITION_FIELDS, ReasonSchema } from './conditions.js';
import { HaltSchema } from './fleet.js';
import { LabelsSchema, TaintSchema } from './node-marks.js';
import { isReplacing, OperationSchema } from './operation.js';
import { PhaseSchema } from './phase.js';

export const HostSpecSchema = z.object({
  address: z.string().min(1),
  source: z.enum(['byoh', 'machine', 'manual']),
  username: z.string().min(1),
  port: PortSchema,
  machine: z.object({ name: z.string(), uid: z.string() }).optional().describe("OpenShift's Machine."),
  labels: LabelsSchema.optional(),
  taints: z.array(TaintSchema).optional(),
  nodeIP: z.string().optional().describe('The address that the entry declares for the Node.'),
  declaredHostKey: z.string().optional().describe("The entry's hostKey; it outranks the pin."),
  hostKey: z.string().optional().describe('The SSH host key, pinned at first contact.'),
  id: z.string().optional().describe('Which machine this is, whatever its address. Unset until preflight passes.'),
  repinned: z.boolean().optional().describe('The next contact may find a rebuilt machine with another ID.'),
  held: z.boolean().optional().describe('Drained for work by hand: it keeps its slot, and is not repaired.'),
  retired: z.boolean().optional().describe('Deconfigured by hand; stays out of the cluster although it is listed.'),
});

export const HostStatusSchema = z.object({
  ...CONDITION_FIELDS,
  phase: PhaseSchema.optional(),
  reason: ReasonSchema.optional(),
  message: z.string().optional(),
  since: z.string().optional().describe('When the phase or reason last changed.'),
  nodeName: z.string().optional(),
  nodeIP: z.string().optional(),
  movedFrom: z
    .string()
    .optional()
    .describe('The address that the host has left. Set until it is inspected at the new one.'),
  names: z.array(z.string()).optional().describe('The DNS names that a serving certificate may hold.'),
  addresses: z.array(z.string()).optional().describe('The IP addresses that a serving certificate may hold.'),
  machineId: z
    .string()
    .optional()
    .describe("The machine's hardware UUID and MachineGuid, if they differ from spec.id."),
  conflictsWith: z.string().optional().describe('The WindowsHost whose name this machine has, or whose clone it is.'),
  release: z.string().optional().describe('The release last verified on the host.'),
  kubernetesVersion: z.string().optional(),
  containerdVersion: z.string().optional(),
  target: z.string().optional().describe('Fingerprint of the desired state last verified on the host.'),
  previousTarget: z.string().optional().describe('Fingerprint of the desired state that it may go back to.'),
  settings: z.string().optional().describe('Fingerprint of the settings that need no restart, as last applied.'),
  tryingSettings: z.string().optional().describe('Fingerprint of the live settings that this host tries first.'),
  tryingTarget: z
    .string()
    .optional()
    .describe('Fingerprint of the desired state that this host is applying with no drain.'),
  warning: z.string().optional(),
  imageWarning: z.string().optional(),
  key: z.string().optional().describe('Fingerprint of the SSH key that it has been moved to.'),
  hasOldKey: z.boolean().optional().describe('A key that Casement has stopped using can still log in.'),
  hasNodeManagerService: z.boolean().optional().describe("Azure's node manager is still a Windows service there."),
  operation: OperationSchema.optional().describe('What has begun on the host and is not finished.'),
  daemonSets: z.array(z.string()).optional().describe('Those whose pods were ready when the node was cordoned.'),
  pulls: z.array(PullSchema).optional().describe('What the node could pull before the change that it tries first.'),
  halt: HaltSchema.optional().describe('A copy of the last halt that this host caused.'),
  uncleaned: z.boolean().optional().describe('It was removed by force, so its machine still has the services.'),
  bootstrapTokenIds: z.array(z.string()).optional().describe('IDs, not values, of tokens given to a joining host.'),
  workflow: z.object({ id: z.string(), runId: z.string(), type: z.string() }).optional(),
  lastFailure: z
    .object({
      action: z.enum(Object.keys(HOST_WORKFLOWS) as HostAction[]),
      reason: ReasonSchema.optional(),
      message: z.string().optional(),
      count: z.int(),
      since: z.string().optional().describe('When the first of the failures in a row happened.'),
      inputs: z.string().describe('Fingerprint of what the run was given; a change allows a new try at once.'),
      retryAt: z.string().optional().describe('When the run is tried again. A cancelled run is not.'),
    })
    .optional(),
});

export type HostSpec = z.infer<typeof HostSpecSchema>;
export type HostStatus = z.infer<typeof HostStatusSchema>;

/** A WindowsHost. Its name is fixed when it is made, and stays when the address changes. */
export interface HostRecord {
  name: string;
  spec: HostSpec;
  status: HostStatus;
  generation?: number;
  /** Why the stored object is not valid. The fields at fault are left out, and nothing changes such a host. */
  invalid?: string;
}

export function displayName(host: HostRecord): string {
  return host.status.nodeName ?? host.spec.address;
}

const NAME_ORDER = new Intl.Collator('en', { numeric: true });

export const byName = (a: HostRecord, b: HostRecord) => NAME_ORDER.compare(displayName(a), displayName(b));

/** Finds a host by what a person would type: its node's name, its address, or its WindowsHost's name. */
export function findHost(hosts: HostRecord[], text: string): HostRecord | undefined {
  const wanted = text.trim().toLowerCase();
  return (
    hosts.find((host) => host.status.nodeName === wanted) ??
    hosts.find((host) => host.spec.address === wanted && !isReplacing(host)) ??
    hosts.find((host) => host.name === wanted)
  );
}

export function unknownHost(text: string, hosts: HostRecord[]): CasementError {
  const known = hosts.length > 0 ? `Name one of ${listSome(hosts.map(displayName), 10)}` : 'There is none yet';
  return new CasementError(
    'UnknownHost',
    `No host is called "${text}". ${known}, or list it in ${INSTANCES_CONFIG_MAP}.`,
  );
}

export function noNode(host: HostRecord): CasementError {
  return new CasementError('NotJoined', `${displayName(host)} has no Node. "casement provision" makes it one.`);
}

export function requireHost(hosts: HostRecord[], text: string): HostRecord {
  const host = findHost(hosts, text);
  if (!host) throw unknownHost(text, hosts);
  return host;
}

/** The one that is named, or all. */
export function selectHosts(hosts: HostRecord[], text?: string): HostRecord[] {
  return text === undefined ? [...hosts] : [requireHost(hosts, text)];
}

const LONGEST_PLAIN_NAME = 200;

/** The address itself, unless a host that has since moved elsewhere already has that name. */
export function recordNameFor(address: string, hosts: HostRecord[]): string {
  const stem = address.slice(0, LONGEST_PLAIN_NAME).replace(/[.-]+$/, '');
  let name = stem;
  while (hosts.some((host) => host.name === name)) name = `${stem}-${fingerprint(name).slice(0, 5)}`;
  return name;
}
