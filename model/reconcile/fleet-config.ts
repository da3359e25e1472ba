// The configuration that users have asked for, and how each host compares with it.

import { slotLimit, type FleetSpec, type FleetStatus, type Problem } from '../api/fleet.js';
import { hostSettings } from '../api/host-settings.js';
import type { HostRecord } from '../api/host.js';
import type { Instances } from '../api/instances.js';
import { isUnverified } from '../api/operation.js';
import { compareVersions } from '../api/versions.js';
import type { NodeAddress } from '../desired-state/components/kubelet.js';
import type { ProxyCredentials } from '../desired-state/components/proxy.js';
import { desiredHost, fleetFingerprint, nodeFingerprint } from '../desired-state/desired.js';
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

/** The revision and the live settings that every host should have now. */
export interface DesiredConfig extends Revision {
  fleet: Fleet;
  serverVersion: string;
  live: LiveLayer;
  /** The settings that Casement cannot apply exactly as they are written. */
  warnings: Problem[];
  /** The proxy credentials of earlier revisions, by target. They are kept apart because a status must not hold them. */
  keptCredentials: Record<string, ProxyCredentials | undefined>;
}

/** What Casement reads from the cluster to learn what the hosts should be. */
export interface FleetConfig {
  fleet?: Fleet;
  /** Unset while `frozen` has a problem. */
  desired?: DesiredConfig;
  keyFingerprint?: string;
  /** OpenShift's Windows Machines. Unset on other clusters, and when they cannot be read. */
  machines?: Machine[];
  /** Unset when the API server says that there is no such ConfigMap. */
  instances?: Instances;
  /** The problems that forbid any change to a host, such as a missing release or SSH key. */
  frozen: Problem[];
  /** The problems in `frozen` that came from reading the `key` or the `release`. */
  frozenBy?: Record<string, Problem | undefined>;
  now: number;
}

/** The fleet's configuration, with its hosts, Nodes and slots as they were read. */
export interface FleetSnapshot extends FleetConfig {
  hosts: HostRecord[];
  nodes: Node[];
  slotHolders: string[];
  /** The nodes on which the pod of Azure's node manager is ready. Read only while a host still has the service. */
  managedNodes?: string[];
}

/** A snapshot with the extra facts that only the reconciler needs. */
export interface ReconcilerSnapshot extends FleetSnapshot {
  /** The hosts whose recorded workflow is still open. */
  busy: string[];
  /** When the SSH key last changed. Set only if a host may still have the old key. */
  keyChangedAt?: number;
}

function nodeAddress({ spec, status }: HostRecord): NodeAddress {
  return { nodeName: status.nodeName ?? '', nodeIP: status.nodeIP ?? '', machine: spec.machine?.name };
}

export const buildDesiredState = (revision: Revision, host: HostRecord) => desiredHost(revision, nodeAddress(host));

/** Returns the hash of the host's desired state. It is cheap enough to call for every host of the fleet. */
export const targetOfHost = (revision: Revision, host: HostRecord) => nodeFingerprint(revision, nodeAddress(host));

const nodesByName = weakMemoize((nodes: Node[]) => new Map(nodes.map((node) => [node.metadata.name, node])));

export function findHostNode(host: HostRecord, nodes: Node[]): Node | undefined {
  const node = nodesByName(nodes).get(host.status.nodeName ?? '');
  return node && belongsTo(node, host) ? node : undefined;
}

export const hasReadyNode = (host: HostRecord, { nodes }: FleetSnapshot) => isReady(findHostNode(host, nodes));

export function fleetSlotLimit({ fleet, hosts, nodes }: FleetSnapshot): number {
  return fleet ? slotLimit(fleet.spec, hosts.filter((host) => findHostNode(host, nodes)).length) : 1;
}

/** Whether the record holds what an inspection found. A new or rebuilt record does not. Every inspection sets `names`. */
export const wasInspected = ({ status }: HostRecord) => status.names !== undefined;

export function hasJoined(host: HostRecord, node: Node | undefined): node is Node {
  return node !== undefined && !isJoining(node) && host.status.target !== undefined && !host.spec.repinned;
}

export function isUpToDate(host: HostRecord, desired: Revision): boolean {
  const { nodeIP = host.status.nodeIP } = host.spec;
  return host.status.target === targetOfHost(desired, host) && nodeIP === host.status.nodeIP;
}

export const hasSettings = ({ status }: HostRecord, { live }: DesiredConfig) => status.settings === live.settings;

/** Whether the Node reports another kubelet version than the WindowsHost, as it may after a restore from a backup. */
export function hasVersionMismatch({ status }: HostRecord, node: Node | undefined): boolean {
  return isReady(node) && compareVersions(node?.status?.nodeInfo?.kubeletVersion, status.kubernetesVersion) !== 0;
}

/** Whether a run was cut off, the node is still out of service, or the host must be inspected to trust its record. */
export function needsRecovery(host: HostRecord, node: Node, { slotHolders }: FleetSnapshot): boolean {
  const { operation, workflow, movedFrom, tryingTarget } = host.status;
  const needsInspection = !wasInspected(host) || !!movedFrom || hasVersionMismatch(host, node);
  const isUnfinished = !!operation || !!workflow || !!tryingTarget;
  return needsInspection || isUnfinished || hasOwnCordon(node) || hasSlotLabel(node) || slotHolders.includes(host.name);
}

/** Whether a run has cordoned the node and begun to change it, and has not verified it since. */
export function isInMidChange(host: HostRecord, node: Node | undefined): boolean {
  return isUnverified(host) && node !== undefined && isCordoned(node);
}

/** Whether the node serves no workload, so that work on it needs no slot. */
export function isOutOfService(host: HostRecord, node: Node | undefined): boolean {
  return !node || !isReady(node) || isJoining(node) || isInMidChange(host, node);
}

/** Hashes everything that could make a failed run succeed, so that a correction is tried at once. */
export function hashRunInputs(host: HostRecord, { desired, instances, keyFingerprint }: FleetConfig): string {
  const { spec } = host;
  return fingerprint([
    [spec.address, spec.username, spec.port, spec.nodeIP, spec.declaredHostKey, spec.retired],
    desired && [
      fleetFingerprint(desired),
      desired.live.settings,
      desired.release.artifacts,
      desired.serverVersion,
      hostSettings(desired.fleet.spec, host),
      desired.fleet.spec.ssh,
    ],
    instances?.entries.map(({ address }) => address),
    keyFingerprint,
  ]);
}
