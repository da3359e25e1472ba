// The objects of a management cluster that has made one workload cluster, with no workers yet.

import type { Kube } from '../../clients/kube/client.js';
import { Secrets, type ApiResource } from '../../clients/kube/resources.js';
import { apply } from '../cluster/apply.js';
import { base64 } from '../cluster/kubeconfig.js';
import { CLUSTER } from '../names.js';
import { manifest } from '../openshift/resources.js';
import { condition, shapedStatus } from './controllers/status.js';
import { CLUSTER_LABEL, POOL_NAMESPACE, poolKinds, referenceTo, type ApiVersion } from './kinds.js';
import type { PoolObject } from './objects.js';

export const SUBNET = { name: 'workers', id: 'subnet-0001' };

export interface WorkloadCluster {
  server: string;
  version: string;
  adminKubeconfig: string;
}

export async function installCluster(kube: Kube, version: ApiVersion, workload: WorkloadCluster): Promise<void> {
  const kinds = poolKinds(version);
  const metadata = { namespace: POOL_NAMESPACE, name: CLUSTER, labels: { [CLUSTER_LABEL]: CLUSTER } };
  const { hostname, port } = new URL(workload.server);
  const controlPlaneEndpoint = { host: hostname, port: Number(port) };
  const spec = {
    controlPlaneEndpoint,
    controlPlaneRef: referenceTo(version, kinds.controlPlanes, CLUSTER),
    infrastructureRef: referenceTo(version, kinds.hcsClusters, CLUSTER),
  };
  const credentials = { type: 'cluster.x-k8s.io/secret', data: { value: base64(workload.adminKubeconfig) } };
  await apply(kube, [
    manifest(kinds.hcsClusters, metadata, { spec: { controlPlaneEndpoint, network: { subnets: [SUBNET] } } }),
    manifest(kinds.controlPlanes, metadata, { spec: { replicas: 1, version: workload.version } }),
    manifest(kinds.clusters, metadata, { spec }),
    manifest(Secrets, { ...metadata, name: `${CLUSTER}-kubeconfig` }, credentials),
  ]);
  const patchStatus = (kind: ApiResource<PoolObject>, status: object) =>
    kube.of(kind, POOL_NAMESPACE).patch(CLUSTER, { status }, 'status');
  await patchStatus(kinds.hcsClusters, { ready: true });
  await patchStatus(kinds.controlPlanes, controlPlaneStatus(version, workload.version, 1));
  await patchStatus(kinds.clusters, clusterStatus(version));
}

export function controlPlaneStatus(apiVersion: ApiVersion, version: string, observedGeneration: number | undefined) {
  const initialized =
    apiVersion === 'v1beta1'
      ? { ready: true, initialized: true, updatedReplicas: 1 }
      : { initialization: { controlPlaneInitialized: true }, upToDateReplicas: 1, availableReplicas: 1 };
  return { version, observedGeneration, replicas: 1, readyReplicas: 1, ...initialized };
}

function clusterStatus(version: ApiVersion) {
  const ready =
    version === 'v1beta1'
      ? { infrastructureReady: true, controlPlaneReady: true }
      : { initialization: { infrastructureProvisioned: true, controlPlaneInitialized: true } };
  const met = (...types: string[]) => ({ conditions: types.map((type) => condition(type, true)) });
  const reports = {
    modern: met('Available', 'InfrastructureReady', 'ControlPlaneInitialized', 'ControlPlaneAvailable'),
    legacy: met('Ready', 'InfrastructureReady', 'ControlPlaneInitialized', 'ControlPlaneReady'),
  };
  const cluster = { metadata: { name: CLUSTER, generation: 1 } };
  return { phase: 'Provisioned', ...ready, ...shapedStatus(version, cluster, reports) };
}
