// Whether a machine that goes can be made up for.

import type { Notice } from '../contract/progress.js';
import type { Revision } from './cluster-api.js';
import { textAt, type Manifest } from './fields.js';
import type { Pool } from './pool.js';
import { skewOf, type ControlPlane } from './preflight.js';
import { diskErrorsOf, entriesOf, shortageOf } from './providers/hcs/config-pool.js';
import { CONFIG_POOL_FIELD, CONFIG_POOL_KIND, TEMPLATE_KIND } from './providers/hcs/rules.js';

export interface Supply {
  revision: Revision;
  template?: Manifest;
  bootstrap?: Manifest;
  plane: ControlPlane;
  /** Only on Huawei Cloud Stack. */
  configPool?: Manifest;
  /** The entries of it that other deployments need. */
  others?: number;
}

export const isHcs = ({ revision }: Supply) => revision.infrastructure.kind === TEMPLATE_KIND;

export function missingOf(supply: Supply): Notice[] {
  const { revision, template, bootstrap, configPool, plane } = supply;
  const configPoolName = isHcs(supply) ? textAt(template, CONFIG_POOL_FIELD) : undefined;
  const missing = [
    !template && revision.infrastructure,
    !bootstrap && revision.bootstrap,
    !plane.object && plane.cluster?.spec?.controlPlaneRef,
    !configPool && configPoolName && { kind: CONFIG_POOL_KIND, name: configPoolName },
  ];
  return missing.flatMap((ref) =>
    ref
      ? {
          reason: 'ObjectMissing',
          message: `There is no ${ref.kind} ${ref.name}, so no machine can be made. Create it.`,
        }
      : [],
  );
}

export function shortagesOf({ configPool, others }: Supply, replicas: number, surge = 0): Notice[] {
  const shortage = configPool && shortageOf(entriesOf(configPool).length, { replicas, surge, others });
  if (!shortage) return [];
  const remedy = '"casement pool scale --entry HOST=ADDRESS" adds one.';
  return [
    { reason: 'TooFewEntries', message: `${CONFIG_POOL_KIND} ${configPool.metadata.name} ${shortage}. ${remedy}` },
  ];
}

export const diskFaultsOf = ({ configPool }: Supply): Notice[] =>
  diskErrorsOf(configPool).map((message) => ({
    reason: 'DiskInError',
    message: `${message} Have the provider resolve that first.`,
  }));

/** Why a deleted machine would get no replacement. That takes over its entry, so it needs no spare one. */
export function replacementFaultsOf(pool: Pool, supply: Supply): Notice[] {
  const skew = skewOf(pool.deployment, supply.revision, supply.plane);
  return [
    ...(skew ? [skew] : []),
    ...missingOf(supply),
    ...shortagesOf(supply, pool.replicas, pool.size - pool.replicas),
    ...diskFaultsOf(supply),
  ];
}
