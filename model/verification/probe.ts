// The probe pod: an ordinary, unprivileged pod that shows whether a node can run one.

import { API_GROUP } from '../contract/names.js';
import type { Node, Pod } from '../kubernetes/objects.js';
import { fingerprint } from '../util/hash.js';

const PROBE_LABEL = `${API_GROUP}/probe`;
/** Ends a pod that every worker has lost sight of. */
const DEADLINE_SECONDS = 3600;

export interface ProbePod extends Pod {
  status?: Pod['status'] & { reason?: string; message?: string; podIP?: string; hostIP?: string };
}

/** The chart makes it, with Pod Security's restricted level. */
export const probeNamespace = (namespace: string) => `${namespace.slice(0, 57)}-probe`;

/** A Node's name may be too long for a label. */
const labelOf = ({ metadata }: Node) => fingerprint(metadata.name);

export const probesOn = (node: Node) => ({ labelSelector: `${PROBE_LABEL}=${labelOf(node)}` });

export interface ProbeContainer {
  image: string;
  imagePullPolicy: 'IfNotPresent' | 'Always';
  command?: string[];
}

/** It names its node, so neither the scheduler nor the cordon has a say. The Node owns it, so a drain may evict it. */
export function probePod(node: Node, container: ProbeContainer) {
  const { name, uid } = node.metadata;
  return {
    metadata: {
      generateName: 'casement-probe-',
      labels: { [PROBE_LABEL]: labelOf(node) },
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
  status?.phase === 'Running' && !!status.podIP && status.podIP !== status.hostIP && !waitingOf({ status });

export const hasEnded = ({ status }: ProbePod) => status?.phase === 'Failed' || status?.phase === 'Succeeded';

/** The kubelet has refused it with OutOfpods, OutOfmemory or the like. */
export const foundNoRoom = ({ status }: ProbePod) => status?.reason?.startsWith('OutOf') === true;

export const waitingOf = ({ status }: Pick<ProbePod, 'status'>) => status?.containerStatuses?.[0]?.state?.waiting;

/** What the kubelet says of a pod that does not run. It tells of a failed sandbox only in an Event. */
export function whyNotRunning(pod: ProbePod, lastWarning?: string): string {
  const { reason, message } = waitingOf(pod) ?? pod.status ?? {};
  if (pod.status?.phase === 'Running' && !reason) return 'it has no address of its own on the pod network';
  return [reason, message ?? lastWarning].filter(Boolean).join(': ') || 'the kubelet has not started it';
}
