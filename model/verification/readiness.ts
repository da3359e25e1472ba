// What a changed, restarted or joining node must show before it is uncordoned.

import { compareVersions } from '../api/versions.js';
import { NODE_MANAGER } from '../contract/names.js';
import type { ReasonAndMessage } from '../contract/progress.js';
import {
  isReady,
  qualifiedName,
  readyCondition,
  type CertificateSigningRequest,
  type Condition,
  type DaemonSet,
  type Node,
  type Pod,
  type PodSpec,
} from '../kubernetes/objects.js';
import { findController } from '../kubernetes/pods.js';
import { cloudWaitReason } from '../platforms/cloud.js';
import { listSome } from '../util/text.js';

export interface Expectation {
  kubernetesVersion: string;
  /** The target's fingerprint. If it is set, the wait ends when the fleet asks for a rollback. */
  fingerprint?: string;
  /** The fingerprint of the upgrade's target. If it is set, the wait ends when the fleet asks for another. */
  advancingTo?: string;
  /** In epoch milliseconds by the host's clock, as the kubelet's reports are. An earlier report does not count. */
  kubeletStartedAt?: number;
  bootTime?: string;
  /** When Casement ended the node's containers, in epoch milliseconds. A pod that started earlier only seems ready. */
  containersEndedAt?: number;
  /** Unset for a new node, which waits for all of its hostProcess DaemonSets, since its network is among them. */
  daemonSets?: string[];
  /** Set for a new node, which its cloud must have initialised. */
  platform?: string;
  /** Set for a new node whose pod network is the hybrid overlay, which can start only once there is a Node. */
  overlay?: 'toStart' | 'started';
}

const NOT_READY_TAINT = /^node\.kubernetes\.io\/(not-ready|unreachable)$/;

function isHostProcess(spec: PodSpec | undefined): boolean {
  return [spec, ...(spec?.containers ?? [])].some((part) => part?.securityContext?.windowsOptions?.hostProcess);
}

function ownerDaemonSet(pod: Pod): string | undefined {
  const owner = findController(pod);
  return owner?.kind === 'DaemonSet' ? `${pod.metadata.namespace ?? ''}/${owner.name}` : undefined;
}

export function readyDaemonSets(pods: Pod[]): string[] {
  return pods.filter(isReady).flatMap((pod) => ownerDaemonSet(pod) ?? []);
}

/** Whether the DaemonSet may still put a pod on the node. Its status tells that, whatever its affinity or tolerations. */
export function mayWantPodOn(daemonSet: DaemonSet, node: Node, podsThere: Pod[]): boolean {
  const { metadata, spec, status = {} } = daemonSet;
  if (podsThere.some((pod) => ownerDaemonSet(pod) === qualifiedName(daemonSet))) return true;
  const selector = Object.entries(spec.template.spec.nodeSelector ?? {});
  if (selector.some(([key, value]) => node.metadata.labels?.[key] !== value)) return false;
  const isTaintedNotReady = node.spec?.taints?.some(({ key }) => NOT_READY_TAINT.test(key));
  const isCurrent = status.observedGeneration === metadata.generation;
  return !!isTaintedNotReady || !isCurrent || status.currentNumberScheduled !== status.desiredNumberScheduled;
}

export function hasNetworkDaemonSet(daemonSets: DaemonSet[]): boolean {
  return daemonSets.some(({ metadata, spec }) => metadata.name !== NODE_MANAGER && isHostProcess(spec.template.spec));
}

export const NO_POD_NETWORK: ReasonAndMessage = {
  reason: 'NoPodNetwork',
  message:
    'The Node is not Ready, and this cluster has no Windows hostProcess DaemonSet to give it a pod network. ' +
    'Install Calico for Windows, or another CNI, and kube-proxy',
};

/** The kubelet's times are cut to the second. */
const isBefore = (reported: string | undefined, time: number) => Date.parse(reported ?? '') + 1000 <= time;

function isStale({ lastHeartbeatTime }: Condition, { kubeletStartedAt = 0, bootTime = '' }: Expectation): boolean {
  return isBefore(lastHeartbeatTime, Math.max(kubeletStartedAt, Date.parse(bootTime) || 0));
}

function isReadyAgain(pod: Pod, { bootTime = '', containersEndedAt = 0 }: Expectation): boolean {
  const ended = Math.max(containersEndedAt, Date.parse(bootTime) || 0);
  const containers = pod.status?.containerStatuses ?? [];
  return isReady(pod) && !containers.some(({ state }) => isBefore(state?.running?.startedAt, ended));
}

/** Names the awaited pods that are not ready, and the awaited DaemonSets that have no pod on the node. */
function awaitedPods(pods: Pod[], expected: Expectation): string[] {
  const isAwaited = (pod: Pod) => {
    const daemonSet = ownerDaemonSet(pod);
    return daemonSet && (expected.daemonSets?.includes(daemonSet) ?? isHostProcess(pod.spec));
  };
  const unready = pods.filter((pod) => isAwaited(pod) && !isReadyAgain(pod, expected));
  const absent = expected.daemonSets?.filter((name) => !pods.some((pod) => ownerDaemonSet(pod) === name)) ?? [];
  return [...unready.map(qualifiedName), ...absent];
}

/** Says what is missing until the restarted kubelet has reported, at the expected version. */
function kubeletWaitReason(node: Node, expected: Expectation): ReasonAndMessage | undefined {
  const reason = 'WaitingForKubelet';
  const ready = readyCondition(node);
  const reported = node.status?.nodeInfo?.kubeletVersion;
  if (!ready || !reported || isStale(ready, expected))
    return { reason, message: 'The restarted kubelet has not reported yet' };
  if (compareVersions(reported, expected.kubernetesVersion) === 0) return undefined;
  return { reason, message: `The kubelet reports ${reported}, not ${expected.kubernetesVersion}` };
}

export function readinessWaitReason(
  node: Node | undefined,
  pods: Pod[],
  expected: Expectation,
): ReasonAndMessage | undefined {
  if (!node) return { reason: 'WaitingForKubelet', message: 'The kubelet has not registered its Node yet' };
  if (expected.overlay === 'toStart') return kubeletWaitReason(node, expected);
  const wait = cloudWaitReason(node, pods, expected.platform) ?? kubeletWaitReason(node, expected);
  if (wait) return wait;
  const ready = readyCondition(node);
  if (ready && !isReady(node))
    return { reason: 'NodeNotReady', message: `The Node is not Ready: ${ready.message ?? ready.status}` };
  const unready = awaitedPods(pods, expected);
  if (unready.length === 0) return undefined;
  return { reason: 'WaitingForDaemonSets', message: `DaemonSet pods are not ready: ${listSome(unready)}` };
}

/** Without its serving certificate a node runs pods, but nobody can read their logs or exec into them. */
export const NO_SERVING_CERTIFICATE: ReasonAndMessage = {
  reason: 'WaitingForServingCertificate',
  message: 'The kubelet has no serving certificate yet',
};

const createdAt = ({ metadata }: CertificateSigningRequest) => Date.parse(metadata.creationTimestamp ?? '');

/** Returns the kubelet's latest request since its start, unless it is signed. The API server cuts times to the second. */
export function unsignedRequest(all: CertificateSigningRequest[], nodeName: string, kubeletStartedAt = Infinity) {
  const own = all
    .filter(({ spec }) => spec.signerName.endsWith('/kubelet-serving') && spec.username === `system:node:${nodeName}`)
    .filter((csr) => createdAt(csr) + 1000 > kubeletStartedAt);
  const latest = own.filter((csr) => createdAt(csr) === Math.max(...own.map(createdAt)));
  return latest.some(({ status }) => status?.certificate) ? undefined : latest[0];
}

export function servingCertificateWaitReason({ metadata, status }: CertificateSigningRequest, whyNotApproved?: string) {
  const ended = status?.conditions?.find(({ type }) => type === 'Denied' || type === 'Failed');
  const pending = whyNotApproved ? `is not approved, since ${whyNotApproved}` : 'is not signed yet';
  const state = ended ? `is ${ended.type}: ${ended.message ?? ended.reason ?? 'no reason is given'}` : pending;
  const message = `The request for the kubelet's serving certificate (${metadata.name}) ${state}`;
  return { ...NO_SERVING_CERTIFICATE, message };
}
