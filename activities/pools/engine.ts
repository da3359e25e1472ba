import { hasCode } from '../../clients/kube/errors.js';
import type { Pools } from '../../clients/pools/pools.js';
import { CasementError } from '../../model/util/errors.js';
import type { Engine } from '../common/engine.js';

/** What the worker gives the pools' activity factories. */
export interface PoolEngine extends Pick<Engine, 'runs' | 'log' | 'searchable'> {
  pools: Pools;
}

/** Rethrows a 403 as an error that names the missing permission and is not retried. */
export function forbidden(error: unknown): never {
  if (!hasCode(error, 403)) throw error;
  const remedy =
    "Set the chart's pools.enabled, and list the pool's namespace in pools.namespaces. Without Helm, apply deploy/pools.yaml with a RoleBinding there.";
  throw new CasementError('Forbidden', `The worker lacks a permission: ${error.status.message ?? ''}. ${remedy}`);
}
