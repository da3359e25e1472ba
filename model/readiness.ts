import semver from 'semver';
import { controllerOf } from './drain.js';
import {
  isReady,
  qualifiedName,
  readyCondition,
  type DaemonSet,
  type Node,
  type Pod,
  type PodSpec,
} from './kube-objects.js';
import type { Notice } from './progress.js';
import { listSome } from './text.js';

export interface Expectation {
  kubernetesVersion: string;
  /** The Node's last heartbeat before its kubelet restarted. Until it changes, "Ready" is old news. */
  staleHeartbeat?: string;
  /** Unset for a new node, which waits for all of its hostProcess DaemonSets, since its network is among them. */
  daemonSets?: string[];
}

function isHostProcess(spec: PodSpec | undefined): boolean {
  return [spec, ...(spec?.containers ?? [])].some((part) => part?.securityContext?.windowsOptions?.hostProcess);
}

function daemonSetOf(pod: Pod): string | undefined {
  const owner = controllerOf(pod);
  return owner?.kind === 'DaemonSet' ? `${pod.metadata.namespace ?? ''}/${owner.name}` : undefined;
}

export function readyDaemonSets(pods: Pod[]): string[] {
  return pods.filter(isReady).flatMap((pod) => daemonSetOf(pod) ?? []);
}

export function hasNetworkDaemonSet(daemonSets: DaemonSet[]): boolean {
  return daemonSets.some(({ spec }) => isHostProcess(spec.template.spec));
}

export const NO_POD_NETWORK: Notice = {
  reason: 'NoPodNetwork',
  message:
    'The Node is not Ready, and this cluster has no Windows hostProcess DaemonSet to give it a pod network. ' +
    'Install Calico for Windows, or another CNI, and kube-proxy',
};

function kubeletWait(node: Node, { kubernetesVersion, staleHeartbeat }: Expectation): Notice | undefined {
  const ready = readyCondition(node);
  const reported = node.status?.nodeInfo?.kubeletVersion ?? 'no version';
  if (!ready || ready.lastHeartbeatTime === staleHeartbeat) {
    return { reason: 'WaitingForKubelet', message: 'The restarted kubelet has not reported yet' };
  }
  if (semver.coerce(reported)?.version !== semver.coerce(kubernetesVersion)?.version) {
    return { reason: 'WaitingForKubelet', message: `The kubelet reports ${reported}, not ${kubernetesVersion}` };
  }
  if (ready.status === 'True') return undefined;
  return { reason: 'NodeNotReady', message: `The Node is not Ready: ${ready.message ?? ready.status}` };
}

/** What still keeps the node from serving, or `undefined` when nothing does. */
export function readinessWait(node: Node | undefined, pods: Pod[], expected: Expectation): Notice | undefined {
  if (!node) return { reason: 'WaitingForKubelet', message: 'The kubelet has not registered its Node yet' };
  const unready = pods.filter((pod) => {
    const daemonSet = daemonSetOf(pod);
    return daemonSet && !isReady(pod) && (expected.daemonSets?.includes(daemonSet) ?? isHostProcess(pod.spec));
  });
  const wait = kubeletWait(node, expected);
  if (wait || unready.length === 0) return wait;
  return {
    reason: 'WaitingForDaemonSets',
    message: `DaemonSet pods are not ready: ${listSome(unready.map(qualifiedName))}`,
  };
}
