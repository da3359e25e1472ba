// Reads a MachineDeployment's own strategy, which Casement follows while it has set the strategy OnDelete.

import { valueAt } from '../fields.js';
import type { Pool } from '../pool.js';
import type { Operation } from '../record.js';
import { fieldsOf, strategyOf, type Strategy } from './objects.js';

export interface Bounds {
  maxSurge: number;
  maxUnavailable: number;
}

/**
 * Resolves `maxSurge` and `maxUnavailable` as Cluster API does. A percentage rounds up for the first, and down for the
 * second.
 */
export function boundsOf(
  deployment: { apiVersion?: string },
  replicas: number,
  strategy = strategyOf(deployment),
): Bounds {
  if (strategy === 'OnDelete' || replicas === 0) return { maxSurge: 0, maxUnavailable: 1 };
  const amount = (name: keyof Bounds, unset: number) => {
    const value = valueAt(deployment, `${fieldsOf(deployment).strategy}.rollingUpdate.${name}`) ?? unset;
    if (typeof value === 'number') return value;
    return typeof value === 'string' ? ((parseInt(value, 10) || 0) * replicas) / 100 : 0;
  };
  const [maxSurge, maxUnavailable] = [Math.ceil(amount('maxSurge', 1)), Math.floor(amount('maxUnavailable', 0))];
  return { maxSurge, maxUnavailable: maxSurge + maxUnavailable === 0 ? 1 : maxUnavailable };
}

/** Returns how many machines above `replicas` a rollout by Cluster API itself would create. */
export const surgeOf = (deployment: { apiVersion?: string }, replicas: number) =>
  boundsOf(deployment, replicas).maxSurge;

/** Returns the strategy that the MachineDeployment will have once the rollout is finished. */
export const finalStrategy = (pool: Pool, { strategy }: Pick<Operation, 'strategy'> = {}): Strategy =>
  strategy ?? pool.note.restore ?? strategyOf(pool.deployment);

export const ownBoundsOf = (pool: Pool, operation?: Pick<Operation, 'strategy'>) =>
  boundsOf(pool.deployment, pool.replicas, finalStrategy(pool, operation));
