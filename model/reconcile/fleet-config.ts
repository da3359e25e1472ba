// What users have asked for, and where each host stands against that.

import { slotLimit, type FleetSpec, type FleetStatus, type Problem } from '../api/fleet.js';
import { hostSettings } from '../api/host-settings.js';
import type { HostRecord } from '../api/host.js';
import type { Instances } from '../api/instances.js';
import { isUnverified } from '../api/operation.js';
import { compareVersions } from '../api/versions.js';
import type { NodeAddress } from '../desired-state/components/kubelet.js';
import type { ProxyCredentials } from '../desired-state/components/proxy.js';
import { desiredHost, targetOfFleet, targetOfNode, type Desired } from '../desired-state/desired.js';
import type { LiveLayer } from '../desired-state/live.js';
import type { Revision } from '../desired-state/revision.js';
import { belongsTo, hasOwnCordon, hasSlotLabel, isCordoned, isJoining } from '../kubernetes/node.js';
import { isReady, type Node } from '../kubernetes/objects.js';
import type { Machine } from '../openshift/objects.js';
import { fingerprint } from '../util/hash.js';
import { weakMemoize } from '../util/memoize.js';

export interface Fleet {
  spec: FleetSpec;
  status: FleetStatus;
  generation?: number;
}

/** The revision that is wanted now. */
export interface Goal extends Revision {
  fleet: Fleet;
  serverVersion: string;
  live: LiveLayer;
  /** Where nodes will not do all that the settings ask. */
  warnings: Problem[];
  /** The proxy credentials of earlier targets, which a status must not hold. */
  keptCredentials: Record<string, ProxyCredentials | undefined>;
}

export interface Situation {
  fleet?: Fleet;
  /** Unset while anything is `frozen`. */
  goal?: Goal;
  keyFingerprint?: string;
  /** OpenShift's Windows Machines. Unset on other clusters, and when they cannot be read. */
  machines?: Machine[];
  /** Unset when the API server says that there is no such ConfigMap. */
  instances?: Instances;
  /** Why no host may be changed now. */
  frozen: Problem[];
  now: number;
}

export interface FleetView extends Situation {
  hosts: HostRecord[];
  nodes: Node[];
  slotHolders: string[];
  /** The nodes on which the pod of Azure's node manager is ready. Read only while a host still has the service. */
  managedNodes?: string[];
}

export interface Snapshot extends FleetView {
  /** Hosts whose recorded workflow is still open. */
  busy: string[];
  /** When the SSH key last changed, if any host may not have followed. */
  keyChangedAt?: number;
}

function addressOf({ spec, status }: HostRecord): NodeAddress {
  return { nodeName: status.nodeName ?? '', nodeIP: status.nodeIP ?? '', machine: spec.machine?.name };
}

export const desiredOf = (revision: Revision, host: HostRecord): Desired => desiredHost(revision, addressOf(host));

/** As `desiredOf(…).fingerprint`, for decisions that ask it of the whole fleet. */
export const targetOfHost = (revision: Revision, host: HostRecord) => targetOfNode(revision, addressOf(host));

const nodesByName = weakMemoize((nodes: Node[]) => new Map(nodes.map((node) => [node.metadata.name, node])));

export function nodeOf(host: HostRecord, nodes: Node[]): Node | undefined {
  const node = nodesByName(nodes).get(host.status.nodeName ?? '');
  return node && belongsTo(node, host) ? node : undefined;
}

export function slotLimitOf({ fleet, hosts, nodes }: FleetView): number {
  return fleet ? slotLimit(fleet.spec, hosts.filter((host) => nodeOf(host, nodes)).length) : 1;
}

export function hasJoined(host: HostRecord, node: Node | undefined): node is Node {
  return node !== undefined && !isJoining(node) && host.status.target !== undefined && !host.spec.repinned;
}

export function isUpToDate(host: HostRecord, goal: Revision): boolean {
  const { nodeIP = host.status.nodeIP } = host.spec;
  return host.status.target === targetOfHost(goal, host) && nodeIP === host.status.nodeIP;
}

export const hasSettings = ({ status }: HostRecord, { live }: Goal) => status.settings === live.settings;

/** The Node reports another kubelet than the record has, as it may after a restore from a backup. */
export function isBelied({ status }: HostRecord, node: Node | undefined): boolean {
  return isReady(node) && compareVersions(node?.status?.nodeInfo?.kubeletVersion, status.kubernetesVersion) !== 0;
}

/** A run has died, the node is still out of service, or the record cannot be trusted until the host is inspected. */
export function hasLooseEnds(host: HostRecord, node: Node): boolean {
  const { operation, workflow, names, movedFrom, tryingTarget } = host.status;
  const needsInspection = !names || !!movedFrom || isBelied(host, node);
  const isUnfinished = !!operation || !!workflow || !!tryingTarget;
  return needsInspection || isUnfinished || hasOwnCordon(node) || hasSlotLabel(node);
}

/** A run has begun to change it and has not verified it since. */
export function isInMidChange(host: HostRecord, node: Node | undefined): boolean {
  return isUnverified(host) && node !== undefined && isCordoned(node);
}

/** Such a node serves nothing, so working on it takes no slot. */
export function isOutOfService(host: HostRecord, node: Node | undefined): boolean {
  return !node || !isReady(node) || isJoining(node) || isInMidChange(host, node);
}

/** Changes with anything that could make a failed run succeed, so that a correction is tried at once. */
export function inputsOf(host: HostRecord, { goal, instances, keyFingerprint }: Situation): string {
  const { spec } = host;
  return fingerprint([
    [spec.address, spec.username, spec.port, spec.nodeIP, spec.declaredHostKey, spec.retired],
    goal && [
      targetOfFleet(goal),
      goal.live.settings,
      goal.release.artifacts,
      goal.serverVersion,
      hostSettings(goal.fleet.spec, host),
      goal.fleet.spec.ssh,
    ],
    instances?.entries.map(({ address }) => address),
    keyFingerprint,
  ]);
}
