// What users have asked for, and what follows from that for one host.

import type { ClusterFacts } from './cluster-facts.js';
import { desiredHost, fleetTarget, type Desired } from './desired.js';
import type { FleetSpec, FleetStatus, Problem } from './fleet.js';
import { fingerprint } from './hash.js';
import type { HostRecord } from './host.js';
import { isListed, type Instances } from './instances.js';
import { isReady, type Node } from './kube-objects.js';
import { hasOwnCordon, hasSlotLabel, isCordoned, isJoining } from './node.js';
import type { Notice, Run, SlotNeed } from './progress.js';
import type { Release } from './release.js';

export interface Fleet {
  spec: FleetSpec;
  status: FleetStatus;
}

/** All that a host's desired state is made from, apart from the host. */
export interface Goal {
  fleet: Fleet;
  release: Release;
  facts: ClusterFacts;
}

export interface Situation {
  fleet?: Fleet;
  /** Unset while anything is `frozen`. */
  goal?: Goal;
  keyFingerprint?: string;
  /** Unset when the ConfigMap is missing, which never means "remove". */
  instances?: Instances;
  /** Why no host may be changed now. */
  frozen: Problem[];
}

export function desiredOf({ facts, release }: Goal, { status }: HostRecord): Desired {
  return desiredHost(facts, release, { nodeName: status.nodeName ?? '', nodeIP: status.nodeIP ?? '' });
}

export function haltOf({ fleet, facts, release }: Goal) {
  const { halt } = fleet.status;
  return halt && halt.target === fleetTarget(facts, release) ? halt : undefined;
}

export function haltNotice({ host, message }: { host: string; message: string }): Notice {
  const remedy = 'Name another release, or upgrade one node by hand with ignoreHalt';
  return { reason: 'RolloutHalted', message: `The rollout is halted, because ${host} failed: ${message} ${remedy}` };
}

export function isUnlisted({ spec }: HostRecord, instances: Instances | undefined): boolean {
  return spec.source === 'byoh' && instances !== undefined && !isListed(instances, spec.address);
}

export function wantsRemoval(host: HostRecord, instances: Instances | undefined): boolean {
  const { retired, id, source } = host.spec;
  return isUnlisted(host, instances) || (retired === true && (id !== undefined || source === 'manual'));
}

export function hasJoined(host: HostRecord, node: Node | undefined): node is Node {
  return node !== undefined && !isJoining(node) && host.status.target !== undefined && !host.spec.repinned;
}

/** A run that failed or died, or a node that is still out of service. */
function hasLooseEnds({ status }: HostRecord, node: Node): boolean {
  const failedChange = ['provision', 'upgrade'].includes(status.lastFailure?.action ?? '');
  return failedChange || !!status.unverified || !!status.workflow || hasOwnCordon(node) || hasSlotLabel(node);
}

export function isUpToDate(host: HostRecord, goal: Goal): boolean {
  const { nodeIP = host.status.nodeIP } = host.spec;
  return host.status.target === desiredOf(goal, host).fingerprint && nodeIP === host.status.nodeIP;
}

export function needsUpgrade(host: HostRecord, node: Node, goal: Goal): boolean {
  return !isUpToDate(host, goal) || hasLooseEnds(host, node);
}

/** Changes with anything that could make a failed run succeed, so that a correction is tried at once. */
export function inputsOf({ spec }: HostRecord, { goal, instances, keyFingerprint }: Situation): string {
  return fingerprint([
    [spec.address, spec.username, spec.port, spec.nodeIP, spec.declaredHostKey, spec.retired],
    goal && [
      fleetTarget(goal.facts, goal.release),
      goal.release.artifacts,
      goal.fleet.spec.drain,
      goal.fleet.spec.node,
    ],
    instances?.entries.map(({ address }) => address),
    keyFingerprint,
  ]);
}

/** Such a node serves nothing, so working on it takes no slot. */
export function isOutOfService(host: HostRecord, node: Node | undefined): boolean {
  return !node || !isReady(node) || isJoining(node) || (host.status.unverified === true && isCordoned(node));
}

/** What, apart from the number of slots, keeps a run from taking its node out of service. */
export function obstacleTo(request: Run & SlotNeed, { goal, frozen }: Situation, isDown: boolean): Notice | undefined {
  if (!goal) return frozen[0];
  const halt = request.purpose === 'switch' && !request.options.ignoreHalt && haltOf(goal);
  if (halt) return haltNotice(halt);
  if (isDown && request.purpose !== 'switch') return undefined;
  if (!goal.fleet.spec.rollout.paused || request.options.ignorePause) return undefined;
  return { reason: 'RolloutPaused', message: 'Waiting: the fleet has rollout.paused set (ignorePause overrides this)' };
}

/** Changes whenever a run that waits for a slot should look again. */
export function outlookOf(request: Run & SlotNeed, host: HostRecord, node: Node | undefined, situation: Situation) {
  const isDown = isOutOfService(host, node);
  const obstacle = obstacleTo(request, situation, isDown);
  const desired = situation.goal && desiredOf(situation.goal, host).fingerprint;
  const seen = fingerprint([obstacle, isDown, desired, wantsRemoval(host, situation.instances)]);
  return { isDown, obstacle, desired, seen };
}
