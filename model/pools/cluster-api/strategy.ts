// Reads a MachineDeployment's own strategy, which Casement follows while it has set the strategy OnDelete.

import type { KubeObject } from '../../kubernetes/objects.js';
import { valueAt } from '../fields.js';
import type { Pool } from '../pool.js';
import { fieldPaths, strategyType, type Strategy } from './objects.js';

export type RollingUpdateBounds = Record<'maxSurge' | 'maxUnavailable', number>;

/** As in Cluster API, a percentage rounds up for `maxSurge`, and down for `maxUnavailable`. */
export function rollingUpdateBounds(deployment: KubeObject, replicas: number, strategy = strategyType(deployment)) {
  if (strategy === 'OnDelete' || replicas === 0) return { maxSurge: 0, maxUnavailable: 1 };
  const amount = (name: keyof RollingUpdateBounds, unset: number) => {
    const value = valueAt(deployment, `${fieldPaths(deployment).strategy}.rollingUpdate.${name}`) ?? unset;
    if (typeof value === 'number') return value;
    return typeof value === 'string' ? ((parseInt(value, 10) || 0) * replicas) / 100 : 0;
  };
  const maxSurge = Math.ceil(amount('maxSurge', 1));
  const maxUnavailable = Math.floor(amount('maxUnavailable', 0));
  return { maxSurge, maxUnavailable: maxSurge + maxUnavailable === 0 ? 1 : maxUnavailable };
}

/** Returns the strategy that the MachineDeployment will have once the rollout is finished. */
export const finalStrategy = (pool: Pool, wanted?: Strategy): Strategy =>
  wanted ?? pool.rolloutState.restore ?? strategyType(pool.deployment);

export const finalBounds = (pool: Pool, wanted?: Strategy) =>
  rollingUpdateBounds(pool.deployment, pool.replicas, finalStrategy(pool, wanted));
