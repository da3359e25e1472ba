// The status of a host that has no open run and no failure to show.

import type { HostRecord, HostStatus } from '../api/host.js';
import { isUnverified, findOperation } from '../api/operation.js';
import type { ReasonAndMessage } from '../contract/progress.js';
import { isCordoned } from '../kubernetes/node.js';
import { isReady, type Node } from '../kubernetes/objects.js';
import { isUpToDate, type FleetConfig } from '../reconcile/fleet-config.js';
import { removalWarning } from '../reconcile/removals.js';
import { hostPreflightError } from '../rollout/preflight.js';

export const NODE_NOT_READY: ReasonAndMessage = {
  reason: 'NodeNotReady',
  message: 'The host is configured, but its Node is not Ready',
};

export function probationReason(host: Pick<HostRecord, 'status'>): ReasonAndMessage | undefined {
  const probation = findOperation(host, 'Probation');
  return probation && { reason: 'OnProbation', message: `Serving, and on probation until ${probation.until}` };
}

function memberStatus(host: HostRecord, node: Node | undefined, { desired }: FleetConfig): HostStatus {
  if (!node) return { phase: 'NotReady', reason: 'NodeMissing', message: 'The host has joined, but its Node is gone' };
  if (host.spec.held) {
    const message = 'Held for its operator; "casement uncordon" verifies and returns it';
    return { phase: 'Cordoned', reason: 'Held', message };
  }
  if (!isReady(node)) return { phase: 'NotReady', ...NODE_NOT_READY };
  if (isUnverified(host))
    return { phase: 'NotReady', reason: 'NotVerified', message: 'It was left in mid-change, and is not verified yet' };
  if (isCordoned(node)) {
    const message = 'Cordoned by an operator; "casement uncordon" returns it to service';
    return { phase: 'Cordoned', reason: 'Cordoned', message };
  }
  const probation = probationReason(host);
  if (probation) return { phase: 'Upgrading', ...probation };
  const serving = `Serving on release ${host.status.release ?? ''}`;
  const error = desired && !isUpToDate(host, desired) && hostPreflightError(host, node, desired);
  return error
    ? { phase: 'Ready', reason: error.reason, message: `${serving}; see the fleet's status` }
    : { phase: 'Ready', reason: 'Serving', message: serving };
}

export function restingStatus(host: HostRecord, node: Node | undefined, config: FleetConfig): HostStatus {
  if (host.spec.retired) {
    const how = host.status.uncleaned ? 'Removed by force, and its machine was not cleaned' : 'Deconfigured by hand';
    return { phase: 'Retired', reason: 'Retired', message: `${how}; "casement provision" brings it back` };
  }
  const warning = removalWarning([host], config);
  if (host.status.target) return { ...memberStatus(host, node, config), ...warning };
  return { phase: 'Pending', ...(warning ?? { reason: 'New', message: 'Waiting to be provisioned' }) };
}
