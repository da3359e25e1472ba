// The probe pod: an ordinary, unprivileged pod that shows whether a node can run one.

import { API_GROUP } from '../contract/names.js';
import type { Node, Pod } from '../kubernetes/objects.js';
import { fingerprint } from '../util/hash.js';

const PROBE_LABEL = `${API_GROUP}/probe`;
/** Ends a probe pod that no worker is left to delete. */
const DEADLINE_SECONDS = 3600;

export interface ProbePod extends Pod {
  status?: Pod['status'] & { reason?: string; message?: string; podIP?: string; hostIP?: string };
}

/** Returns the namespace of probe pods. The chart creates it, with Pod Security's restricted level. */
export const probeNamespace = (namespace: string) => `${namespace.slice(0, 57)}-probe`;

/** Returns a hash of the Node's name, which may itself be too long for a label. */
const nodeLabel = ({ metadata }: Node) => fingerprint(metadata.name);

export const probeSelector = (node: Node) => ({ labelSelector: `${PROBE_LABEL}=${nodeLabel(node)}` });

export interface ProbeContainer {
  image: string;
  imagePullPolicy: 'IfNotPresent' | 'Always';
  command?: string[];
}

/** Builds a probe pod. It sets `nodeName`, so a cordon does not stop it. The Node owns it, so a drain may evict it. */
export function probePod(node: Node, container: ProbeContainer) {
  const { name, uid } = node.metadata;
  return {
    metadata: {
      generateName: 'casement-probe-',
      labels: { [PROBE_LABEL]: nodeLabel(node) },
      ownerReferences: [{ apiVersion: 'v1', kind: 'Node', name, uid, controller: true }],
    },
    spec: {
      nodeName: name,
      os: { name: 'windows' },
      tolerations: [{ operator: 'Exists' }],
      restartPolicy: 'Never',
      activeDeadlineSeconds: DEADLINE_SECONDS,
      terminationGracePeriodSeconds: 0,
      automountServiceAccountToken: false,
      enableServiceLinks: false,
      securityContext: { runAsNonRoot: true, windowsOptions: { runAsUserName: 'ContainerUser' } },
      containers: [{ name: 'probe', ...container }],
    },
  };
}

export const hasRun = ({ status }: ProbePod) =>
  status?.phase === 'Running' && !!status.podIP && status.podIP !== status.hostIP && !waitingState({ status });

/** Whether the kubelet has rejected the pod for lack of room, such as with OutOfpods or OutOfmemory. */
export const foundNoRoom = ({ status }: ProbePod) => status?.reason?.startsWith('OutOf') === true;

export const waitingState = ({ status }: Pick<ProbePod, 'status'>) => status?.containerStatuses?.[0]?.state?.waiting;

/** Returns the kubelet's reason why a pod does not run. A failed sandbox shows only in an Event, hence `lastWarning`. */
export function whyNotRunning(pod: ProbePod, lastWarning?: string): string {
  const { reason, message } = waitingState(pod) ?? pod.status ?? {};
  if (pod.status?.phase === 'Running' && !reason) return 'it has no address of its own on the pod network';
  return [reason, message ?? lastWarning].filter(Boolean).join(': ') || 'the kubelet has not started it';
}
