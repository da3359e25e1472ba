// Reads a MachineDeployment's own strategy, which Casement follows while it has set the strategy OnDelete.

import { valueAt } from '../fields.js';
import type { Pool } from '../pool.js';
import type { PoolOperation } from '../record.js';
import { fieldPaths, strategyType, type Strategy } from './objects.js';

export interface RollingUpdateBounds {
  maxSurge: number;
  maxUnavailable: number;
}

/**
 * Resolves `maxSurge` and `maxUnavailable` as Cluster API does. A percentage rounds up for the first, and down for the
 * second.
 */
export function rollingUpdateBounds(
  deployment: { apiVersion?: string },
  replicas: number,
  strategy = strategyType(deployment),
): RollingUpdateBounds {
  if (strategy === 'OnDelete' || replicas === 0) return { maxSurge: 0, maxUnavailable: 1 };
  const amount = (name: keyof RollingUpdateBounds, unset: number) => {
    const value = valueAt(deployment, `${fieldPaths(deployment).strategy}.rollingUpdate.${name}`) ?? unset;
    if (typeof value === 'number') return value;
    return typeof value === 'string' ? ((parseInt(value, 10) || 0) * replicas) / 100 : 0;
  };
  const [maxSurge, maxUnavailable] = [Math.ceil(amount('maxSurge', 1)), Math.floor(amount('maxUnavailable', 0))];
  return { maxSurge, maxUnavailable: maxSurge + maxUnavailable === 0 ? 1 : maxUnavailable };
}

/** Returns how many machines above `replicas` a rollout by Cluster API itself would create. */
export const resolvedMaxSurge = (deployment: { apiVersion?: string }, replicas: number) =>
  rollingUpdateBounds(deployment, replicas).maxSurge;

/** Returns the strategy that the MachineDeployment will have once the rollout is finished. */
export const finalStrategy = (pool: Pool, { strategy }: Pick<PoolOperation, 'strategy'> = {}): Strategy =>
  strategy ?? pool.rolloutState.restore ?? strategyType(pool.deployment);

export const finalBounds = (pool: Pool, operation?: Pick<PoolOperation, 'strategy'>) =>
  rollingUpdateBounds(pool.deployment, pool.replicas, finalStrategy(pool, operation));
