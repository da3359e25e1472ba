// The status of one host, from its record and its Node as they are now.

import { readiness, type Readiness } from '../api/conditions.js';
import type { HostRecord, HostStatus } from '../api/host.js';
import { isUnverified } from '../api/operation.js';
import { INSTANCES_CONFIG_MAP } from '../contract/names.js';
import type { Notice } from '../contract/progress.js';
import { hasCategory } from '../contract/reasons/index.js';
import { isCordoned, marksPatch, wantsReboot } from '../kubernetes/node.js';
import { isReady, readyCondition, type Node } from '../kubernetes/objects.js';
import { hasLostItsMachine } from '../openshift/machines.js';
import {
  hasJoined,
  hasLooseEnds,
  hasSettings,
  isUpToDate,
  nodeOf,
  type FleetView,
  type Goal,
} from '../reconcile/fleet-config.js';
import { isUnlisted, wantsRemoval } from '../reconcile/removals.js';
import { isKeyDue } from '../reconcile/ssh-keys.js';
import { isStuck, stuckSince } from './attention.js';
import { NODE_NOT_READY, probationNotice, restingStatus } from './resting-status.js';

export interface HostSummary {
  /** With the phase, reason and message that are true now, whether or not a worker has stored them. */
  host: HostRecord;
  node?: Node;
  condition: Readiness;
  /** Its node takes pods, and is neither failed, nor being changed, nor on probation. It may be out of date. */
  ready: boolean;
  holdsSlot: boolean;
  /** Set if it needs a person: since when, in epoch milliseconds. */
  stuckSince?: number;
  /** It is retired or left alone on purpose, so the fleet can be Ready without it. */
  isExempt: boolean;
}

export const NOT_OBSERVED: Notice = {
  reason: 'NotObserved',
  message: 'No worker has seen the latest spec yet. If this lasts, run "casement check"',
};

/** Why the record alone rules out that the host is Ready. */
export function whyNotReady({ status }: Pick<HostRecord, 'status'>): Notice | undefined {
  const { phase, reason = 'New', message = '', workflow, operation, lastFailure } = status;
  const probation = probationNotice({ status });
  if (probation && !['Failed', 'Blocked', 'NotReady'].includes(phase ?? '')) return probation;
  if (phase !== 'Ready' || reason !== 'Serving') return { reason, message };
  if (!workflow && !operation && !lastFailure) return undefined;
  return { reason: 'Progressing', message: 'A run on it has begun, or is due' };
}

/** Whether the stored reason is one that the Node and the spec decide. A run's step and a failure stay as stored. */
function followsNode({ status }: HostRecord, node: Node | undefined): boolean {
  const { phase, reason, workflow, lastFailure } = status;
  if (phase === 'Ready' && !isReady(node)) return true;
  if (workflow ?? lastFailure) return false;
  if (reason === 'New' || hasCategory(reason, 'reconcile')) return true;
  return !['Pending', 'Blocked', 'Failed'].includes(phase ?? '');
}

function presentStatus(host: HostRecord, node: Node | undefined, view: FleetView, error?: Notice): HostStatus {
  if (!followsNode(host, node)) return host.status;
  const resting = restingStatus(host, node, view);
  const phase = resting.phase === 'Ready' ? 'Failed' : resting.phase;
  const shown = error ? { phase, reason: error.reason, message: error.message } : resting;
  const isDown = node && shown.reason === NODE_NOT_READY.reason;
  const since = (isDown ? readyCondition(node)?.lastTransitionTime : undefined) ?? host.status.since;
  return { ...host.status, ...shown, since };
}

function whatIsDue(host: HostRecord, node: Node, goal: Goal, view: FleetView): string | undefined {
  if (!isUpToDate(host, goal)) return `It does not run release ${goal.release.name} with the present settings yet`;
  if (!hasSettings(host, goal) || isKeyDue(host, view)) return 'It does not have the present settings or SSH key yet';
  if (wantsReboot(node)) return 'It is to be restarted';
  if (marksPatch(node, host, goal.fleet.spec)) return 'Its Node does not have the present labels and taints yet';
  return hasJoined(host, node) && !hasLooseEnds(host, node) ? undefined : 'It is to be inspected';
}

/** For a host whose record says that it serves. */
function conditionAtRest(host: HostRecord, node: Node, view: FleetView): Readiness {
  const no = (notice: Notice) => readiness('False', notice);
  if (view.slotHolders.includes(host.name)) return no({ reason: 'HoldsSlot', message: 'It still holds a slot' });
  if (isUnlisted(host, view.instances))
    return no({ reason: 'Unlisted', message: `It is no longer in ${INSTANCES_CONFIG_MAP}, and is to be removed` });
  if (!view.goal) return readiness('Unknown', view.frozen[0] ?? NOT_OBSERVED);
  const due = whatIsDue(host, node, view.goal, view);
  if (due) return no({ reason: 'Outdated', message: due });
  if (host.generation !== host.status.observedGeneration) return no(NOT_OBSERVED);
  return readiness('True', { reason: 'Serving', message: host.status.message ?? '' });
}

/** A run that waits, or that has not touched the node, shows its own step and would hide this. */
function isDownByItself(host: HostRecord, node: Node | undefined, view: FleetView): boolean {
  const isExpected = !!host.spec.held || isUnverified(host) || view.slotHolders.includes(host.name);
  return hasJoined(host, node) && !isReady(node) && !isExpected;
}

/** What a person has to look at, and since when. */
function troubleOf(host: HostRecord, node: Node | undefined, view: FleetView, error?: Notice) {
  const since = stuckSince(host) || view.now;
  if (error) return { notice: error, since };
  if (isStuck(host, view.now)) return { notice: whyNotReady(host), since };
  if (!node || !isDownByItself(host, node, view)) return undefined;
  return { notice: NODE_NOT_READY, since: Date.parse(readyCondition(node)?.lastTransitionTime ?? '') || since };
}

function isExempt(host: HostRecord, node: Node | undefined, view: FleetView): boolean {
  if (host.status.workflow ?? host.status.lastFailure) return false;
  if (host.spec.retired) return !wantsRemoval(host, view);
  return !!view.machines && hasLostItsMachine(host, view) && (!node || (isReady(node) && !isCordoned(node)));
}

function takesPods(host: HostRecord, node: Node | undefined): boolean {
  const { operation, lastFailure } = host.status;
  return hasJoined(host, node) && isReady(node) && !isCordoned(node) && !host.spec.held && !operation && !lastFailure;
}

export function summarizeHost(stored: HostRecord, view: FleetView, error?: Notice): HostSummary {
  const node = nodeOf(stored, view.nodes);
  const host = { ...stored, status: presentStatus(stored, node, view, error) };
  const exempt = !error && isExempt(host, node, view);
  const trouble = exempt ? undefined : troubleOf(host, node, view, error);
  const notice = trouble?.notice ?? whyNotReady(host);
  const holdsSlot = view.slotHolders.includes(host.name);
  return {
    host,
    node,
    condition: !notice && node ? conditionAtRest(host, node, view) : readiness('False', notice ?? NODE_NOT_READY),
    ready: !error && !holdsSlot && takesPods(host, node),
    holdsSlot,
    stuckSince: trouble?.since,
    isExempt: exempt,
  };
}
