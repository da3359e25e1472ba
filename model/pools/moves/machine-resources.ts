// Checks that Cluster API could create a replacement, before a machine is deleted.

import type { Notice } from '../../contract/progress.js';
import type { Ref, Revision } from '../cluster-api/objects.js';
import { skewOf, type ControlPlane } from '../cluster-api/preflight.js';
import { textAt, type Manifest } from '../fields.js';
import type { Pool } from '../pool.js';
import { describeShortage } from '../providers/entries.js';
import { findProvider } from '../providers/index.js';

/** Everything that a new machine is created from. An object that does not exist is unset. */
export interface Supply {
  revision: Revision;
  template?: Manifest;
  bootstrap?: Manifest;
  plane: ControlPlane;
  /** The configuration pool, if the provider has one. */
  configPool?: Manifest;
  /** The number of its entries that other deployments need. */
  others?: number;
}

/** Returns `undefined` for a provider whose objects Casement does not know. */
export const providerFor = ({ revision }: Pick<Supply, 'revision'>) => findProvider(revision.infrastructure.kind);

/** Returns a reference to the configuration pool that a machine template names, if it names one. */
export function configPoolRef(template: Manifest | undefined): Ref | undefined {
  const provider = findProvider(template?.kind);
  const name = provider && textAt(template, provider.configPoolField);
  return provider && name ? { apiVersion: provider.apiVersion, kind: provider.configPoolKind, name } : undefined;
}

export function missingOf(supply: Supply): Notice[] {
  const { revision, template, bootstrap, configPool, plane } = supply;
  const missing = [
    !template && revision.infrastructure,
    !bootstrap && revision.bootstrap,
    !plane.object && plane.cluster?.spec?.controlPlaneRef,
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

export function shortagesOf(supply: Supply, replicas: number, surge = 0): Notice[] {
  const { configPool, others } = supply;
  const provider = providerFor(supply);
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

export const diskFaultsOf = (supply: Supply): Notice[] =>
  (providerFor(supply)?.diskErrors(supply.configPool) ?? []).map((message) => ({
    reason: 'DiskInError',
    message: `${message} Repair the disk at the provider first.`,
  }));

/**
 * Lists the reasons why a deleted machine would get no replacement. A replacement reuses the deleted machine's entry,
 * so it needs no free one.
 */
export function replacementFaultsOf(pool: Pool, supply: Supply): Notice[] {
  const skew = skewOf(pool.deployment, supply.revision, supply.plane);
  return [
    ...(skew ? [skew] : []),
    ...missingOf(supply),
    ...shortagesOf(supply, pool.replicas, pool.size - pool.replicas),
    ...diskFaultsOf(supply),
  ];
}
