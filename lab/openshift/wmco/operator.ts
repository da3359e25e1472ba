// The objects by which WMCO shows in a cluster. No operator runs.

import type { Kube } from '../../../clients/kube/client.js';
import { ConfigMaps, Pods, resource, ServiceAccounts } from '../../../clients/kube/resources.js';
import type { KubeObject } from '../../../model/kubernetes/objects.js';
import { apply, namespace as namespaceObject } from '../../cluster/apply.js';
import { until } from '../../util/waiting.js';
import { manifest } from '../resources.js';
import { WMCO, WMCO_NAMESPACE } from './names.js';

const namespace = WMCO_NAMESPACE;
const LOCK = `${WMCO}-lock`;
const OWN_PODS = { labelSelector: `name=${WMCO}` };

const Deployments = resource<KubeObject & { status?: { readyReplicas?: number } }>(
  'apps/v1',
  'Deployment',
  'deployments',
);

type Cluster = { kube: Kube };

/** Resolves once its Deployment has a ready pod, which owns the leader's ConfigMap. */
export async function runWmco({ kube }: Cluster): Promise<void> {
  const labels = { name: WMCO };
  const spec = {
    serviceAccountName: WMCO,
    hostNetwork: true,
    nodeSelector: { 'node-role.kubernetes.io/master': '' },
    containers: [{ name: 'manager', image: `lab.invalid/${WMCO}` }],
  };
  const deployment = { replicas: 1, selector: { matchLabels: labels }, template: { metadata: { labels }, spec } };
  await apply(kube, [
    namespaceObject(namespace),
    manifest(ServiceAccounts, { namespace, name: WMCO }),
    manifest(Deployments, { namespace, name: WMCO, labels }, { spec: deployment }),
  ]);
  const pods = kube.of(Pods, namespace);
  const { name, uid = '' } = (await until('WMCO has a pod', async () => (await pods.list(OWN_PODS))[0])).metadata;
  // The lab has no Linux node, so it says for the pod what a kubelet would.
  await pods.patch(name, { status: { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] } }, 'status');
  const ownerReferences = [{ apiVersion: 'v1', kind: 'Pod', name, uid }];
  await apply(kube, [manifest(ConfigMaps, { namespace, name: LOCK, ownerReferences })]);
  await until('WMCO is ready', async () => (await kube.of(Deployments, namespace).get(WMCO))?.status?.readyReplicas);
}

/** Scales it to nothing, or deletes its Deployment, and resolves once its pod and lock are gone. */
export async function stopWmco({ kube }: Cluster, { uninstall = false } = {}) {
  const deployments = kube.of(Deployments, namespace);
  await (uninstall ? deployments.delete(WMCO) : deployments.patch(WMCO, { spec: { replicas: 0 } }));
  await until('WMCO has stopped', async () => {
    const [deployment, lock] = [await deployments.get(WMCO), await kube.of(ConfigMaps, namespace).get(LOCK)];
    return !lock && !deployment?.status?.readyReplicas;
  });
}
