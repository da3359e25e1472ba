// What a host can be asked to have. These shapes are stored in its manifest, so fields may only be added.

import { win32 } from 'node:path';
import { z } from 'zod';

const names = z.array(z.string());

const DirectorySchema = z.object({
  kind: z.literal('directory'),
  name: z.string(),
  /** Open to SYSTEM and Administrators only. */
  protect: z.boolean(),
  /** Patterns of what the node itself writes here. Removal deletes these, unless they were there before the join. */
  sweep: names,
  /** Patterns of what must not follow the host into another cluster. A join deletes these, and so does removal. */
  stale: names,
});

const FileSchema = z.object({
  kind: z.literal('file'),
  name: z.string(),
  sha256: z.string(),
  /** Names the content without downloading it: a hash, and for an archive the member too. */
  source: z.string(),
  /** Compared with CRLF read as LF. */
  text: z.boolean(),
  /** Services that must stop for it to change. */
  restarts: names,
});

const ServiceSchema = z.object({
  kind: z.literal('service'),
  name: z.string(),
  commandLine: z.string(),
  description: z.string(),
  dependsOn: names,
  /** Files whose processes are awaited, then ended, when it stops. */
  programs: names,
  /** Files whose processes outlive it by design, and are ended with their children when it stops. */
  leftovers: names,
  logFile: z.string(),
});

export const ResourceSchema = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('feature'), name: z.string() }),
  DirectorySchema,
  FileSchema,
  ServiceSchema,
  z.object({ kind: z.literal('firewallRule'), name: z.string(), port: z.int() }),
  z.object({ kind: z.literal('defenderExclusion'), name: z.string() }),
]);

/** A desired state with the hash of every file known. It holds no content, so workflows may carry it. */
export const TargetSchema = z.object({
  fingerprint: z.string(),
  release: z.string(),
  kubernetesVersion: z.string(),
  containerdVersion: z.string().optional(),
  /** Services come after those that they depend on. */
  resources: z.array(ResourceSchema),
});

export type Resource = z.infer<typeof ResourceSchema>;
export type DirectoryResource = z.infer<typeof DirectorySchema>;
export type FileResource = z.infer<typeof FileSchema>;
export type ServiceResource = z.infer<typeof ServiceSchema>;
export type Target = z.infer<typeof TargetSchema>;

export const keyOf = ({ kind, name }: { kind: string; name: string }) => `${kind}:${name}`;

/** Starts the description of every service that Casement owns. */
export const MANAGED_TAG = 'Casement managed';

export function directory(name: string, rules: Partial<DirectoryResource> = {}): DirectoryResource {
  return { kind: 'directory', name, protect: false, sweep: [], stale: [], ...rules };
}

/** A folder and those above it, without the drive's root. */
export function ancestry(path: string): string[] {
  const parent = win32.dirname(path);
  return parent === path ? [] : [...ancestry(parent), path];
}
