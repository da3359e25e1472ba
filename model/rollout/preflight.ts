// Why a node may not go to the wanted revision at all. A preflight error ends a run; a wait reason only delays it.

import type { HostRecord } from '../api/host.js';
import { isDowngrade, versionSkewError, type Versions } from '../api/versions.js';
import type { ReasonAndMessage, Run } from '../contract/progress.js';
import { isReady, type Node } from '../kubernetes/objects.js';
import type { DesiredConfig } from '../reconcile/fleet-config.js';
import { rolloutHaltError } from './halt.js';
import { isRollback } from './rollback.js';
import { currentRollout } from './rollout.js';

function downgradeError(from: Versions, desired: DesiredConfig): ReasonAndMessage | undefined {
  const { downgradeFrom } = currentRollout(desired);
  const isApproved = downgradeFrom && !isDowngrade(from, downgradeFrom);
  if (isApproved || !isDowngrade(from, desired.release)) return undefined;
  const message = `Release ${desired.release.name} is older than what nodes run. "casement rollout approve" allows the downgrade.`;
  return { reason: 'DowngradeNeedsConsent', message };
}

/** Returns why a node with these versions may not go to the wanted revision. */
export function preflightError(from: Versions, desired: DesiredConfig, options: Run['options'] = {}) {
  return (
    versionSkewError(desired.release, desired.serverVersion) ??
    (options.ignoreHalt ? undefined : rolloutHaltError(desired)) ??
    (options.allowDowngrade ? undefined : downgradeError(from, desired))
  );
}

/** The same for a host. Its rollback needs no consent, and a halt that another node caused must not keep it down. */
export function hostPreflightError(
  host: HostRecord,
  node: Node | undefined,
  desired: DesiredConfig,
  options: Run['options'] = {},
) {
  if (!isRollback(host, node, desired)) return preflightError(host.status, desired, options);
  return preflightError(host.status, desired, {
    allowDowngrade: true,
    ignoreHalt: !!options.ignoreHalt || !isReady(node),
  });
}

/** Whether the fleet asks this host to roll back, and nothing forbids that. */
export const canRollBack = (host: HostRecord, node: Node | undefined, desired: DesiredConfig) =>
  isRollback(host, node, desired) && !hostPreflightError(host, node, desired);
