// The status of a host that has no open run and no failure to show.

import type { HostRecord, HostStatus } from '../api/host.js';
import { isUnverified, operationOf } from '../api/operation.js';
import type { Notice } from '../contract/progress.js';
import { isCordoned } from '../kubernetes/node.js';
import { isReady, type Node } from '../kubernetes/objects.js';
import { isUpToDate, type Situation } from '../reconcile/fleet-config.js';
import { removalWarning } from '../reconcile/removals.js';
import { hostPreflightError } from '../rollout/preflight.js';

export const NODE_NOT_READY: Notice = {
  reason: 'NodeNotReady',
  message: 'The host is configured, but its Node is not Ready',
};

export function probationNotice(host: Pick<HostRecord, 'status'>): Notice | undefined {
  const probation = operationOf(host, 'Probation');
  return probation && { reason: 'OnProbation', message: `Serving, and on probation until ${probation.until}` };
}

function memberStatus(host: HostRecord, node: Node | undefined, { goal: desired }: Situation): HostStatus {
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
  const probation = probationNotice(host);
  if (probation) return { phase: 'Upgrading', ...probation };
  const serving = `Serving on release ${host.status.release ?? ''}`;
  const error = desired && !isUpToDate(host, desired) && hostPreflightError(host, node, desired);
  return error
    ? { phase: 'Ready', reason: error.reason, message: `${serving}; see the fleet's status` }
    : { phase: 'Ready', reason: 'Serving', message: serving };
}

export function restingStatus(host: HostRecord, node: Node | undefined, config: Situation): HostStatus {
  if (host.spec.retired) {
    const how = host.status.uncleaned ? 'Removed by force, and its machine was not cleaned' : 'Deconfigured by hand';
    return { phase: 'Retired', reason: 'Retired', message: `${how}; "casement provision" brings it back` };
  }
  const warning = removalWarning([host], config);
  if (host.status.target) return { ...memberStatus(host, node, config), ...warning };
  return { phase: 'Pending', ...(warning ?? { reason: 'New', message: 'Waiting to be provisioned' }) };
}
