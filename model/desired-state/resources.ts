// What a host can be asked to have. These shapes are stored in its manifest, so fields may only be added.

import { win32 } from 'node:path';
import { z } from 'zod';
import type { Artifact, Release } from '../api/release.js';
import { CasementError } from '../util/errors.js';
import { sha256 } from '../util/hash.js';

const names = z.array(z.string());

/** `live` marks what belongs to the live layer, which only a target with `settings` may change. */
const common = { name: z.string(), live: z.boolean().optional() };

/** Taken over from WMCO with whatever content it had. */
const asFound = z.boolean().optional();

const DirectorySchema = z.object({
  kind: z.literal('directory'),
  ...common,
  /** Open to SYSTEM and Administrators only. */
  protect: z.boolean(),
  /** Patterns of what the node itself writes here. Removal deletes these, unless they were there before the join. */
  sweep: names,
  /** Patterns of what must not follow the host into another cluster. A join deletes these, and so does removal. */
  stale: names,
  /** Patterns of dated files. The daemon keeps the last two of each, and any that is in use. */
  dated: names.optional(),
});

const FileSchema = z.object({
  kind: z.literal('file'),
  ...common,
  sha256: z.string(),
  /** Names the content without downloading it: a hash, and for an archive the member too. */
  source: z.string(),
  /** Compared with CRLF read as LF. */
  text: z.boolean(),
  /** Services that must stop for it to change. */
  restarts: names,
  /** The registries whose logins it holds. The host writes it once none of them would pass its login on in clear text. */
  logsInTo: names.optional(),
});

const ServiceSchema = z.object({
  kind: z.literal('service'),
  ...common,
  commandLine: z.string(),
  description: z.string(),
  dependsOn: names,
  /** Files whose processes are awaited, then ended, when it stops. */
  programs: names,
  /** Files whose processes outlive it by design, and are ended with their children when it stops. */
  leftovers: names,
  logFile: z.string(),
  /** The hash of the file of the same target whose lines are its environment. */
  environment: z.string().optional(),
  /** Names what it reads only as it starts. One more needs a restart; one fewer does not. */
  loadsAtStart: names.optional(),
  /** Files that another service writes, and that it cannot start without. */
  waitsFor: names.optional(),
  /** The config daemon starts it after a boot, once what it needs is there. */
  manualStart: z.boolean().optional(),
  /** Set where no workload notices its coming. */
  addOn: z.object({ restart: z.enum(['live', 'drain']) }).optional(),
});

const TrustedRootsSchema = z.object({
  kind: z.literal('trustedRoots'),
  ...common,
  /** The file of certificates to trust, and its hash. */
  bundle: z.string(),
  sha256: z.string(),
  /** The file that lists those that were imported, which alone are ever taken out. */
  record: z.string(),
});

const TaskSchema = z.object({
  kind: z.literal('task'),
  ...common,
  script: z.string(),
  minutes: z.int(),
  limits: z.object({ logBytes: z.number(), logFiles: z.int(), logSeconds: z.int() }),
});

const TemplateSchema = z.object({ path: z.string(), template: z.string() });

const OverlayNetworkSchema = z.object({
  kind: z.literal('overlayNetwork'),
  ...common,
  /** The services that make the network, and that need its source address. */
  madeBy: z.string(),
  usedBy: z.string(),
  hnsModule: z.string(),
  cni: TemplateSchema,
  proxy: TemplateSchema,
  asFound,
});

export const ResourceSchema = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('feature'), ...common }),
  DirectorySchema,
  FileSchema,
  ServiceSchema,
  TrustedRootsSchema,
  TaskSchema,
  OverlayNetworkSchema,
  z.object({ kind: z.literal('computerName'), ...common }),
  z.object({ kind: z.literal('metadataRoute'), ...common }),
  z.object({ kind: z.literal('machineVariable'), ...common, value: z.string(), asFound }),
  z.object({ kind: z.literal('firewallRule'), ...common, port: z.int() }),
  z.object({ kind: z.literal('defenderExclusion'), ...common }),
]);

/** A desired state with the hash of every file known, and no file's content. */
export const TargetSchema = z.object({
  fingerprint: z.string(),
  release: z.string(),
  kubernetesVersion: z.string(),
  containerdVersion: z.string().optional(),
  platform: z.string().optional(),
  /** The fingerprint of the live layer, if that is among the resources, as it is for a join. */
  settings: z.string().optional(),
  /** It is what WMCO left, so all of it becomes Casement's to remove; and so do the live layer's parts named here. */
  adopted: z.object({ live: z.array(ResourceSchema), registries: z.string() }).optional(),
  /** Services come after those that they depend on. */
  resources: z.array(ResourceSchema),
});

export type Resource = z.infer<typeof ResourceSchema>;
export type DirectoryResource = z.infer<typeof DirectorySchema>;
export type FileResource = z.infer<typeof FileSchema>;
export type ServiceResource = z.infer<typeof ServiceSchema>;
export type Target = z.infer<typeof TargetSchema>;

/** All that a workflow knows of a target. */
export interface TargetSummary extends Pick<Target, 'fingerprint' | 'release' | 'kubernetesVersion' | 'platform'> {
  hasOverlay: boolean;
}

export function summaryOf({ fingerprint, release, kubernetesVersion, platform, resources }: Target): TargetSummary {
  const hasOverlay = resources.some(({ kind }) => kind === 'overlayNetwork');
  return { fingerprint, release, kubernetesVersion, platform, hasOverlay };
}

/** The live layer alone has `settings` and no `fingerprint`. */
export type Layers = Pick<Target, 'resources' | 'settings'> & { fingerprint?: string };

export interface DesiredFile extends Omit<FileResource, 'sha256'> {
  content: { text: string } | { artifact: Artifact };
}

export type DesiredResource = Exclude<Resource, FileResource> | DesiredFile;

export const keyOf = ({ kind, name }: { kind: string; name: string }) => `${kind}:${name}`;

/** Starts the description of every service that Casement owns. */
export const MANAGED_TAG = 'Casement managed';

export function directory(name: string, rules: Partial<DirectoryResource> = {}): DirectoryResource {
  return { kind: 'directory', name, protect: false, sweep: [], stale: [], ...rules };
}

/** A folder for one program's log, and for the copies that rotation names by their date. */
export function logDirectory(name: string, log: string): DirectoryResource {
  const dated = `${log}-2[0-9][0-9][0-9]*.log`;
  return directory(name, { protect: true, sweep: [`${log}.log`, dated, `${dated}.gz`] });
}

/** The address leases of the CNI's plugins, and the results that containerd caches. */
export const cniStateDirectory = (name: string) =>
  directory(name, { protect: true, stale: ['networks', 'flannel', 'results', 'cache'] });

export function textFile(name: string, text: string, restarts: string[] = []): DesiredFile {
  return { kind: 'file', name, source: sha256(text), text: true, restarts, content: { text } };
}

export function program(name: string, release: Release, restarts: string[]): DesiredFile {
  const wanted = win32.basename(name, '.exe');
  const artifact = release.artifacts.find((candidate) => candidate.name === wanted);
  if (!artifact) throw new CasementError('InvalidRelease', `WindowsRelease ${release.name} has no artifact ${wanted}.`);
  const source = artifact.member ? `${artifact.sha256}/${artifact.member}` : artifact.sha256;
  return { kind: 'file', name, source, text: false, restarts, content: { artifact } };
}

/** A folder and those above it, without the drive's root. */
export function ancestry(path: string): string[] {
  const parent = win32.dirname(path);
  return parent === path ? [] : [...ancestry(parent), path];
}

export const featuresOf = ({ resources }: Target) =>
  resources.flatMap(({ kind, name }) => (kind === 'feature' ? name : []));
