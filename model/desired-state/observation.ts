// What a host says about itself.

import { z } from 'zod';
import { ResourceSchema, TargetSchema } from './resources.js';

export const FactsSchema = z.object({
  machineId: z.string(),
  hostname: z.string(),
  dnsSuffix: z.string(),
  build: z.int(),
  isServer: z.boolean(),
  isAmd64: z.boolean(),
  bootTime: z.string(),
  now: z.string(),
  freeBytes: z.number(),
  addresses: z.array(z.string()),
  /** The services that could be a node's, whoever made them, and WMCO's cloud-node-manager; each with what it runs from `C:\k`. */
  services: z.array(z.object({ name: z.string(), description: z.string(), programs: z.array(z.string()) })),
  /** Each TCP port that is listened on, with the process's file if Windows names one. */
  listeners: z.array(z.object({ port: z.int(), program: z.string() })),
  /** The named pipes of any containerd or CSI Proxy. */
  pipes: z.array(z.string()),
  /** The files under `C:\k` that are running. */
  ownPrograms: z.array(z.string()),
});

const IdentitySchema = z.object({
  hostId: z.string(),
  cluster: z.object({ id: z.string(), name: z.string() }),
  nodeName: z.string(),
});

const ManifestSchema = IdentitySchema.extend({
  /** The last state that was verified. */
  committed: TargetSchema.nullable(),
  /** The state before that, while the node is on probation. */
  previous: TargetSchema.nullish(),
  /** All that removal must undo, written before each change. */
  installed: z.array(z.object({ resource: ResourceSchema, existed: z.boolean(), since: z.number().optional() })),
  /** When a change was made that only a restart of Windows completes, in epoch milliseconds. */
  restartAfter: z.number(),
});

/** The targets in a manifest. `previousLive` is the live layer from before the one that the host tries first. */
export const StoredTargetsSchema = ManifestSchema.pick({ committed: true, previous: true, installed: true })
  .extend({
    staged: TargetSchema.nullish(),
    previousLive: TargetSchema.pick({ settings: true, resources: true }).nullish(),
  })
  .transform(({ installed, ...targets }) => ({
    ...targets,
    live: installed.map(({ resource }) => resource).filter(({ live }) => live),
  }));

export type StoredTargets = z.infer<typeof StoredTargetsSchema>;

/** The state of one resource. Each kind fills in its own fields. */
const StateSchema = z.object({
  key: z.string(),
  exists: z.boolean(),
  /** The component that would hold it is absent or switched off. */
  inapplicable: z.boolean().optional(),
  /** Something of the owner's has its name. */
  foreign: z.boolean().optional(),
  isProtected: z.boolean().optional(),
  sha256: z.string().optional(),
  port: z.string().optional(),
  commandLine: z.string().optional(),
  dependsOn: z.array(z.string()).optional(),
  description: z.string().optional(),
  environment: z.string().optional(),
  /** A task or the overlay is as it should be; or the root store has the bundle, and no other import. */
  isRight: z.boolean().optional(),
  /** Starts at boot, and again after a crash. */
  keptRunning: z.boolean().optional(),
  running: z.boolean().optional(),
});

export const ObservationSchema = z.object({
  facts: FactsSchema,
  manifest: ManifestSchema.nullable(),
  states: z.array(StateSchema),
  /** An SSH key that Casement has stopped using can still log in. */
  hasOldKey: z.boolean().optional(),
});

export type Facts = z.infer<typeof FactsSchema>;
export type Identity = z.infer<typeof IdentitySchema>;
export type ResourceState = z.infer<typeof StateSchema>;
export type Observation = z.infer<typeof ObservationSchema>;

/** The manifest's word outlasts a move to other hardware. */
export const hostIdOf = ({ manifest, facts }: Observation) => manifest?.hostId ?? facts.machineId;
