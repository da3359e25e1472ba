// The status of one host, from its record and its Node as they are now.

import { readiness, type Readiness } from '../api/conditions.js';
import type { HostRecord, HostStatus } from '../api/host.js';
import { isUnverified } from '../api/operation.js';
import { INSTANCES_CONFIG_MAP } from '../contract/names.js';
import type { ReasonAndMessage } from '../contract/progress.js';
import { hasCategory } from '../contract/reasons/index.js';
import { isCordoned, labelsAndTaintsPatch, wantsReboot } from '../kubernetes/node.js';
import { isReady, readyCondition, type Node } from '../kubernetes/objects.js';
import { hasLostItsMachine } from '../openshift/machines.js';
import {
  hasJoined,
  needsRecovery,
  hasSettings,
  isUpToDate,
  findHostNode,
  type FleetSnapshot,
  type DesiredConfig,
} from '../reconcile/fleet-config.js';
import { isUnlisted, wantsRemoval } from '../reconcile/removals.js';
import { isKeyDue } from '../reconcile/ssh-keys.js';
import { isStuck, stuckSince } from './attention.js';
import { NODE_NOT_READY, probationReason, restingStatus } from './resting-status.js';

export interface HostSummary {
  /** The host with its current phase, reason and message, whether or not a worker has stored them. */
  host: HostRecord;
  node?: Node;
  condition: Readiness;
  /** The node accepts pods, and is not failed, being changed or on probation. It may be out of date. */
  ready: boolean;
  holdsSlot: boolean;
  /** When the host began to need an operator, in epoch milliseconds. Unset if it needs none. */
  stuckSince?: number;
  /** The host is retired or left alone on purpose, so the fleet can be Ready without it. */
  isExempt: boolean;
}

export const NOT_OBSERVED: ReasonAndMessage = {
  reason: 'NotObserved',
  message: 'No worker has seen the latest spec yet. If this lasts, run "casement check"',
};

/** Returns why the host is not Ready, judging by its record alone. */
export function whyNotReady({ status }: Pick<HostRecord, 'status'>): ReasonAndMessage | undefined {
  const { phase, reason = 'New', message = '', workflow, operation, lastFailure } = status;
  const probation = probationReason({ status });
  if (probation && !['Failed', 'Blocked', 'NotReady'].includes(phase ?? '')) return probation;
  if (phase !== 'Ready' || reason !== 'Serving') return { reason, message };
  if (!workflow && !operation && !lastFailure) return undefined;
  return { reason: 'Progressing', message: 'A run on it has begun, or is due' };
}

/** Whether to derive the status from the Node and the spec. A run's step and a failure stay as they are stored. */
function followsNode({ status }: HostRecord, node: Node | undefined): boolean {
  const { phase, reason, workflow, lastFailure } = status;
  if (phase === 'Ready' && !isReady(node)) return true;
  if (workflow ?? lastFailure) return false;
  if (reason === 'New' || hasCategory(reason, 'reconcile')) return true;
  return !['Pending', 'Blocked', 'Failed'].includes(phase ?? '');
}

function presentStatus(
  host: HostRecord,
  node: Node | undefined,
  snapshot: FleetSnapshot,
  error?: ReasonAndMessage,
): HostStatus {
  if (!followsNode(host, node)) return host.status;
  const resting = restingStatus(host, node, snapshot);
  const phase = resting.phase === 'Ready' ? 'Failed' : resting.phase;
  const shown = error ? { phase, reason: error.reason, message: error.message } : resting;
  const isDown = node && shown.reason === NODE_NOT_READY.reason;
  const since = (isDown ? readyCondition(node)?.lastTransitionTime : undefined) ?? host.status.since;
  return { ...host.status, ...shown, since };
}

function describeDueWork(
  host: HostRecord,
  node: Node,
  desired: DesiredConfig,
  snapshot: FleetSnapshot,
): string | undefined {
  if (!isUpToDate(host, desired))
    return `It does not run release ${desired.release.name} with the present settings yet`;
  if (!hasSettings(host, desired) || isKeyDue(host, snapshot))
    return 'It does not have the present settings or SSH key yet';
  if (wantsReboot(node)) return 'It is to be restarted';
  if (labelsAndTaintsPatch(node, host, desired.fleet.spec))
    return 'Its Node does not have the present labels and taints yet';
  return hasJoined(host, node) && !needsRecovery(host, node) ? undefined : 'It is to be inspected';
}

/** Returns the Ready condition of a host whose record says that it is serving. */
function conditionAtRest(host: HostRecord, node: Node, snapshot: FleetSnapshot): Readiness {
  const no = (notice: ReasonAndMessage) => readiness('False', notice);
  if (snapshot.slotHolders.includes(host.name)) return no({ reason: 'HoldsSlot', message: 'It still holds a slot' });
  if (isUnlisted(host, snapshot.instances))
    return no({ reason: 'Unlisted', message: `It is no longer in ${INSTANCES_CONFIG_MAP}, and is to be removed` });
  if (!snapshot.desired) return readiness('Unknown', snapshot.frozen[0] ?? NOT_OBSERVED);
  const due = describeDueWork(host, node, snapshot.desired, snapshot);
  if (due) return no({ reason: 'Outdated', message: due });
  if (host.generation !== host.status.observedGeneration) return no(NOT_OBSERVED);
  return readiness('True', { reason: 'Serving', message: host.status.message ?? '' });
}

/** Whether the node is down, and not because of Casement. The step of a waiting run would otherwise hide this. */
function isDownByItself(host: HostRecord, node: Node | undefined, snapshot: FleetSnapshot): boolean {
  const isExpected = !!host.spec.held || isUnverified(host) || snapshot.slotHolders.includes(host.name);
  return hasJoined(host, node) && !isReady(node) && !isExpected;
}

/** Returns the problem that needs an operator, and when it began. */
function findProblem(host: HostRecord, node: Node | undefined, snapshot: FleetSnapshot, error?: ReasonAndMessage) {
  const since = stuckSince(host) || snapshot.now;
  if (error) return { notice: error, since };
  if (isStuck(host, snapshot.now)) return { notice: whyNotReady(host), since };
  if (!node || !isDownByItself(host, node, snapshot)) return undefined;
  return { notice: NODE_NOT_READY, since: Date.parse(readyCondition(node)?.lastTransitionTime ?? '') || since };
}

function isExempt(host: HostRecord, node: Node | undefined, snapshot: FleetSnapshot): boolean {
  if (host.status.workflow ?? host.status.lastFailure) return false;
  if (host.spec.retired) return !wantsRemoval(host, snapshot);
  return !!snapshot.machines && hasLostItsMachine(host, snapshot) && (!node || (isReady(node) && !isCordoned(node)));
}

function takesPods(host: HostRecord, node: Node | undefined): boolean {
  const { operation, lastFailure } = host.status;
  return hasJoined(host, node) && isReady(node) && !isCordoned(node) && !host.spec.held && !operation && !lastFailure;
}

export function summarizeHost(stored: HostRecord, snapshot: FleetSnapshot, error?: ReasonAndMessage): HostSummary {
  const node = findHostNode(stored, snapshot.nodes);
  const host = { ...stored, status: presentStatus(stored, node, snapshot, error) };
  const exempt = !error && isExempt(host, node, snapshot);
  const problem = exempt ? undefined : findProblem(host, node, snapshot, error);
  const notice = problem?.notice ?? whyNotReady(host);
  const holdsSlot = snapshot.slotHolders.includes(host.name);
  return {
    host,
    node,
    condition: !notice && node ? conditionAtRest(host, node, snapshot) : readiness('False', notice ?? NODE_NOT_READY),
    ready: !error && !holdsSlot && takesPods(host, node),
    holdsSlot,
    stuckSince: problem?.since,
    isExempt: exempt,
  };
}
