import type { Kube } from '../../clients/kube/client.js';
import { Pods } from '../../clients/kube/resources.js';
import { isReady, type Pod } from '../../model/kubernetes/objects.js';
import type { Budget } from '../judges/judge.js';
import { IMAGES } from '../programs/images.js';
import { apply, namespace as namespaceObject } from './apply.js';

export interface Workload extends Budget {
  name: string;
  replicas: number;
  /** How long each pod takes to shut down. */
  stopSeconds: number;
  /** The only node on which its pods may run. */
  nodeName?: string;
}

export function workload(options: Partial<Omit<Workload, 'labelSelector'>> = {}): Workload {
  const { name = 'web', namespace = 'shop', replicas = 4, stopSeconds = 1 } = options;
  const { minAvailable = replicas - 1, nodeName } = options;
  return { name, namespace, replicas, stopSeconds, minAvailable, nodeName, labelSelector: `app=${name}` };
}

const ON_WINDOWS = { os: { name: 'windows' }, tolerations: [{ key: 'os', value: 'Windows', effect: 'NoSchedule' }] };

/** Applies a Deployment spread over the nodes of that system, and its disruption budget. */
export async function deployWorkload(
  { kube }: { kube: Kube },
  wanted: Workload,
  os: 'windows' | 'linux' = 'windows',
): Promise<void> {
  const { name, namespace, replicas, minAvailable, stopSeconds, nodeName } = wanted;
  const labels = { app: name };
  const selector = { matchLabels: labels };
  const lifecycle = stopSeconds > 0 ? { preStop: { sleep: { seconds: stopSeconds } } } : undefined;
  const spec = {
    ...(os === 'windows' && ON_WINDOWS),
    nodeSelector: { 'kubernetes.io/os': os, 'kubernetes.io/hostname': nodeName },
    topologySpreadConstraints: [
      {
        topologyKey: 'kubernetes.io/hostname',
        maxSkew: 1,
        whenUnsatisfiable: 'ScheduleAnyway',
        labelSelector: selector,
      },
    ],
    terminationGracePeriodSeconds: Math.max(30, stopSeconds),
    containers: [{ name, image: IMAGES.web, lifecycle }],
  };
  const metadata = { namespace, name };
  const template = { metadata: { labels }, spec };
  await apply(kube, [
    namespaceObject(namespace),
    { apiVersion: 'policy/v1', kind: 'PodDisruptionBudget', metadata, spec: { selector, minAvailable } },
    { apiVersion: 'apps/v1', kind: 'Deployment', metadata, spec: { selector, replicas, template } },
  ]);
}

export async function readyPods({ kube }: { kube: Kube }, { namespace, labelSelector }: Workload): Promise<Pod[]> {
  const pods = await kube.of(Pods, namespace).list({ labelSelector });
  return pods.filter((pod) => isReady(pod) && !pod.metadata.deletionTimestamp);
}
