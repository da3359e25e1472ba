// Why a node may not go to the wanted revision at all. A preflight error ends a run; a wait reason only delays it.

import type { HostRecord } from '../api/host.js';
import { isDowngrade, skewOf, type Versions } from '../api/versions.js';
import type { Notice, Run } from '../contract/progress.js';
import { isReady, type Node } from '../kubernetes/objects.js';
import type { Goal } from '../reconcile/fleet-config.js';
import { rolloutHaltError } from './halt.js';
import { isRollback } from './rollback.js';
import { currentRollout } from './rollout.js';

type Options = Run['options'];

function downgradeError(from: Versions, goal: Goal): Notice | undefined {
  const { downgradeFrom } = currentRollout(goal);
  const isApproved = downgradeFrom && !isDowngrade(from, downgradeFrom);
  if (isApproved || !isDowngrade(from, goal.release)) return undefined;
  const message = `Release ${goal.release.name} is older than what nodes run. "casement rollout approve" allows the downgrade.`;
  return { reason: 'DowngradeNeedsConsent', message };
}

/** Returns why a node with these versions may not go to the wanted revision. */
export function preflightError(from: Versions, goal: Goal, options: Options = {}): Notice | undefined {
  return (
    skewOf(goal.release, goal.serverVersion) ??
    (options.ignoreHalt ? undefined : rolloutHaltError(goal)) ??
    (options.allowDowngrade ? undefined : downgradeError(from, goal))
  );
}

/** Adds the overrides of a rollback. It needs no consent, and a halt that another node caused must not keep a node down. */
export function withRollbackOverrides(
  host: HostRecord,
  node: Node | undefined,
  goal: Goal,
  options: Options = {},
): Options {
  if (!isRollback(host, node, goal)) return options;
  return { ...options, allowDowngrade: true, ignoreHalt: !!options.ignoreHalt || !isReady(node) };
}

export const hostPreflightError = (host: HostRecord, node: Node | undefined, goal: Goal, options?: Options) =>
  preflightError(host.status, goal, withRollbackOverrides(host, node, goal, options));

/** Whether the fleet asks this host to roll back, and nothing forbids that. */
export const canRollBack = (host: HostRecord, node: Node | undefined, goal: Goal) =>
  isRollback(host, node, goal) && !hostPreflightError(host, node, goal);
