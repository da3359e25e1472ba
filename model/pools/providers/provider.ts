// What Casement needs to know about a Cluster API infrastructure provider.
//
// A pool of any provider can be scaled, and upgraded to a template that already exists. A provider that implements
// this interface also gets pool files, entries, and the flags --image, --flavor, --root-size and --disk.
// To add one, implement `Provider` in a folder beside this file, and list it in index.ts.

import type { z } from 'zod';
import type { FieldError, Json, Manifest } from '../fields.js';

/** A host name and its addresses, reserved for one machine. A provider may keep further fields in it. */
export interface Entry {
  hostname: string;
  networks: { ipAddress: string; subnetName?: string }[];
}

/** What "casement pool upgrade" can change in a machine template. Sizes are in GB. */
export interface TemplateChanges {
  image?: string;
  flavor?: string;
  rootSize?: number;
  disks?: { mountPath: string; size: number; type?: string }[];
}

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

  // The pool file.

  schemas: { templateSpec: z.ZodType; configPoolSpec: z.ZodType; entry: z.ZodType<Entry> };
  /** Returns the four objects that "casement pool init" writes. */
  starterFile(options: StarterOptions): Manifest[];
  /** Checks the rules that the schema cannot express. */
  templateErrors(template: unknown, configPool: unknown): FieldError[];
  /** Checks the rules that the schema cannot express. */
  configPoolErrors(configPool: unknown): FieldError[];
  templateWarnings(template: unknown): FieldError[];
  configPoolWarnings(configPool: unknown): FieldError[];
  /** Warns if the template's image seems to hold another Kubernetes version. */
  imageWarnings(template: unknown, version: string | undefined): FieldError[];
  /** Warns if the bootstrap template does not suit the Kubernetes version. */
  bootstrapWarnings(bootstrap: unknown, version: string | undefined): FieldError[];

  // Templates.

  /** Reads a template. `dataPaths` are the mount paths of the disks that are deleted with a machine. */
  describeTemplate(template: unknown): { image?: string; flavor?: string; dataPaths: string[] };
  /** Returns a copy of the template with these changes, and without fields that belong to a single machine. */
  changeTemplate<T extends Json>(template: T, changes: TemplateChanges): T;
  /** Returns the bootstrap template as an upgrade between these Kubernetes versions needs it, which may be unchanged. */
  upgradeBootstrap<T extends Json>(bootstrap: T, from: string | undefined, to: string | undefined): T;

  // Configuration pools.

  entries(configPool: unknown): Entry[];
  /** Returns the entries that no machine uses. */
  freeEntries(configPool: unknown): Entry[];
  /** Returns a copy of the configuration pool that lists exactly these entries. */
  withEntries(configPool: Manifest, entries: Entry[]): Manifest;
  /** Fills in what a new entry leaves out. */
  completeEntry(entry: Entry, configPool: unknown): Entry;
  /** Returns a sentence for each reason why an existing entry cannot be changed in this way. */
  entryChangeErrors(present: Entry, wanted: Entry, configPool: unknown): string[];
  /** Says whether any entry has disks that outlive its machine. A pool file must then set `maxSurge` to 0. */
  hasPersistentDisks(configPool: unknown): boolean;
  /** Returns a sentence for each disk whose state would block the deletion of its machine. */
  diskErrors(configPool: unknown): string[];
}
