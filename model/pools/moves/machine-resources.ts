// Checks that Cluster API could create a replacement, before a machine is deleted.

import type { ReasonAndMessage } from '../../contract/progress.js';
import type { ObjectRef, TemplateRevision } from '../cluster-api/objects.js';
import { checkVersionSkew, type ControlPlane } from '../cluster-api/preflight.js';
import { textAt, type Manifest } from '../fields.js';
import type { Pool } from '../pool.js';
import { describeShortage } from '../providers/entries.js';
import { findProvider } from '../providers/index.js';

/** Everything that a new machine is created from. An object that does not exist is unset. */
export interface MachineResources {
  revision: TemplateRevision;
  template?: Manifest;
  bootstrap?: Manifest;
  controlPlane: ControlPlane;
  /** The configuration pool, if the provider has one. */
  configPool?: Manifest;
  /** The number of its entries that other deployments need. */
  others?: number;
}

/** Returns `undefined` for a provider whose objects Casement does not know. */
export const providerFor = ({ revision }: Pick<MachineResources, 'revision'>) =>
  findProvider(revision.infrastructure.kind);

/** Returns a reference to the configuration pool that a machine template names, if it names one. */
export function configPoolRef(template: Manifest | undefined): ObjectRef | undefined {
  const provider = findProvider(template?.kind);
  const name = provider && textAt(template, provider.configPoolField);
  return provider && name ? { apiVersion: provider.apiVersion, kind: provider.configPoolKind, name } : undefined;
}

export function missingObjects(resources: MachineResources): ReasonAndMessage[] {
  const { revision, template, bootstrap, configPool, controlPlane } = resources;
  const missing = [
    !template && revision.infrastructure,
    !bootstrap && revision.bootstrap,
    !controlPlane.object && controlPlane.cluster?.spec?.controlPlaneRef,
    !configPool && configPoolRef(template),
  ];
  return missing.flatMap((ref) =>
    ref
      ? {
          reason: 'ObjectMissing',
          message: `${ref.kind} ${ref.name} does not exist, so Cluster API cannot create a machine. Create it first.`,
        }
      : [],
  );
}

export function entryShortages(resources: MachineResources, replicas: number, surge = 0): ReasonAndMessage[] {
  const { configPool, others } = resources;
  const provider = providerFor(resources);
  if (!provider || !configPool) return [];
  const shortage = describeShortage(provider.entries(configPool).length, { replicas, surge, others });
  if (!shortage) return [];
  const remedy = 'Add an entry with "casement pool scale --entry HOST=ADDRESS".';
  return [
    {
      reason: 'TooFewEntries',
      message: `${provider.configPoolKind} ${configPool.metadata.name} ${shortage}. ${remedy}`,
    },
  ];
}

export const diskErrors = (resources: MachineResources): ReasonAndMessage[] =>
  (providerFor(resources)?.diskErrors(resources.configPool) ?? []).map((message) => ({
    reason: 'DiskInError',
    message: `${message} Repair the disk at the provider first.`,
  }));

/**
 * Lists the reasons why a deleted machine would get no replacement. A replacement reuses the deleted machine's entry,
 * so it needs no free one.
 */
export function replacementErrors(pool: Pool, resources: MachineResources): ReasonAndMessage[] {
  const skew = checkVersionSkew(pool.deployment, resources.revision, resources.controlPlane);
  return [
    ...(skew ? [skew] : []),
    ...missingObjects(resources),
    ...entryShortages(resources, pool.replicas, pool.size - pool.replicas),
    ...diskErrors(resources),
  ];
}
