// An upgrade can be halted or withdrawn while its node drains. The node then returns to service unchanged.

import type { HostRecord } from '../api/host.js';
import { isUnverified, findOperation } from '../api/operation.js';
import type { Run } from '../contract/progress.js';
import { isUpToDate, findHostNode, targetOfHost, type FleetSnapshot } from '../reconcile/fleet-config.js';
import { hostPreflightError } from './preflight.js';
import { failingProbationWaitReason } from './probation.js';
import { isRollback } from './rollback.js';

/** Whether an upgrade that has its slot must stop, because its target has failed elsewhere or is no longer wanted. */
export function isUpgradeWithdrawn(
  { options }: Run,
  host: HostRecord,
  target: string,
  snapshot: FleetSnapshot,
): boolean {
  const { desired } = snapshot;
  if (!desired || isUnverified(host) || findOperation(host, 'RollingBack')) return false;
  if (target !== targetOfHost(desired, host)) return isUpToDate(host, desired);
  const node = findHostNode(host, snapshot.nodes);
  if (hostPreflightError(host, node, desired, options)?.reason === 'RolloutHalted') return true;
  return !options.ignoreCanary && !isRollback(host, node, desired) && !!failingProbationWaitReason(host, snapshot);
}
