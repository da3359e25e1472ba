// What Casement needs to know about a Cluster API infrastructure provider.
//
// A pool of any provider can be scaled, and upgraded to a template that already exists. A provider that implements
// this interface also gets pool files, entries, and the flags --image, --flavor, --root-size and --disk.
// To add one, implement `Provider` in a folder beside this file, and list it in index.ts.

import { z } from 'zod';
import { PathSchema, SizeSchema, TextSchema, type FieldError, type Manifest } from '../fields.js';

/** A host name and its addresses, reserved for one machine. A provider may keep further fields in it. */
export interface Entry {
  hostname: string;
  networks: { ipAddress: string; subnetName?: string }[];
}

/** What "casement pool upgrade" can change in a machine template. */
export const TemplateChangesSchema = z.object({
  image: TextSchema.optional().describe('The new machine image.'),
  flavor: TextSchema.optional().describe('The new flavor.'),
  rootSize: SizeSchema.optional().describe('The new size of the system disk, in GB.'),
  disks: z
    .array(z.strictObject({ mountPath: PathSchema, size: SizeSchema, type: TextSchema.optional() }))
    .optional()
    .describe('The data disks to resize or add. Each has a mountPath, a size in GB, and an optional type.'),
});

export type TemplateChanges = z.infer<typeof TemplateChangesSchema>;

/** The flags of "casement pool init". */
export interface StarterOptions extends TemplateChanges {
  name: string;
  namespace: string;
  clusterName: string;
  kubernetesVersion: string;
  replicas: number;
  entries: Entry[];
  zone?: string;
}

/**
 * A provider has two kinds: the machine template, and the configuration pool, which lists the entries.
 * Every method is pure. An argument of type `unknown` may be missing, or have any shape that a user can write.
 */
export interface Provider {
  /** The provider's name in help texts. */
  title: string;
  /** The group and version of both kinds. */
  apiVersion: string;
  templateKind: string;
  configPoolKind: string;
  /** The path of the template's field that names its configuration pool. */
  configPoolField: string;
  /** The path of the configuration pool's field that lists the entries. */
  entriesField: string;
  /** The paths of the passwords in a template or an infrastructure machine. Casement keeps them out of all output. */
  passwordFields: string[];
  schemas: { templateSpec: z.ZodType; configPoolSpec: z.ZodType; entry: z.ZodType<Entry> };

  /** Returns the four objects that "casement pool init" writes. */
  starterFile(options: StarterOptions): Manifest[];
  /** Checks any object of a pool file against the rules that its schema cannot express. */
  errors(object: Manifest, configPool?: unknown): FieldError[];
  /** Warns of what is doubtful in any object of a pool file for this Kubernetes version. */
  warnings(object: Manifest, version: string | undefined): FieldError[];

  /** Warns if the template's image seems to hold another Kubernetes version. */
  imageWarnings(template: unknown, version: string | undefined): FieldError[];
  /** `dataPaths` are the mount paths of the disks that are deleted with a machine. */
  describeTemplate(template: unknown): { image?: string; flavor?: string; dataPaths: string[] };
  /** Returns a copy of the template with these changes, and without fields that belong to a single machine. */
  changeTemplate(template: Manifest, changes: TemplateChanges): Manifest;
  /** Returns the bootstrap template as an upgrade between these Kubernetes versions needs it, which may be unchanged. */
  upgradeBootstrap(bootstrap: Manifest, from: string | undefined, to: string | undefined): Manifest;

  listEntries(configPool: unknown): Entry[];
  /** `free` are the entries that no machine uses. A disk error is a sentence, and blocks the deletion of a machine. */
  describeConfigPool(configPool: unknown): { free: Entry[]; hasPersistentDisks: boolean; diskErrors: string[] };
  /** Fills in what a new entry leaves out. */
  completeEntry(entry: Entry, configPool: unknown): Entry;
  /** Returns a sentence if an existing entry cannot be changed in this way. */
  checkEntryChange(present: Entry, wanted: Entry, configPool: unknown): string | undefined;
}
