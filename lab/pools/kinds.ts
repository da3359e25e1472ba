// Cluster API's and the providers' kinds and fixed names, spelled out here so that a slip in the product is noticed.

import { resource, type ApiResource } from '../../clients/kube/resources.js';
import type * as objects from './objects.js';

export type ApiVersion = 'v1beta1' | 'v1beta2';

export const POOL_NAMESPACE = 'cpaas-system';
export const CORE_GROUP = 'cluster.x-k8s.io';
const BOOTSTRAP_GROUP = `bootstrap.${CORE_GROUP}`;
const INFRASTRUCTURE = `infrastructure.${CORE_GROUP}/v1beta1`;

export const CLUSTER_LABEL = `${CORE_GROUP}/cluster-name`;
export const DEPLOYMENT_LABEL = `${CORE_GROUP}/deployment-name`;
export const SET_LABEL = `${CORE_GROUP}/set-name`;
export const NO_CREATION = `${CORE_GROUP}/disable-machine-create`;
export const REVISION = `machinedeployment.clusters.x-k8s.io/revision`;
export const NODE_OWNER = `${CORE_GROUP}/owner-name`;
export const NODE_NAMESPACE = `${CORE_GROUP}/cluster-namespace`;
export const UNINITIALIZED_TAINT = { key: `node.${CORE_GROUP}/uninitialized`, effect: 'NoSchedule' } as const;

const named = <T>(apiVersion: string, kind: string) => resource<T>(apiVersion, kind, `${kind.toLowerCase()}s`);

export function poolKinds(version: ApiVersion) {
  const [core, bootstrap] = [`${CORE_GROUP}/${version}`, `${BOOTSTRAP_GROUP}/${version}`];
  return {
    clusters: named<objects.Cluster>(core, 'Cluster'),
    deployments: named<objects.MachineDeployment>(core, 'MachineDeployment'),
    sets: named<objects.MachineSet>(core, 'MachineSet'),
    machines: named<objects.Machine>(core, 'Machine'),
    drainRules: named<objects.DrainRule>(core, 'MachineDrainRule'),
    controlPlanes: named<objects.ControlPlane>(`controlplane.${core}`, 'KubeadmControlPlane'),
    bootstrapTemplates: named<objects.Template>(bootstrap, 'KubeadmConfigTemplate'),
    bootstrapConfigs: named<objects.ProviderObject>(bootstrap, 'KubeadmConfig'),
    hcsClusters: named<objects.ProviderObject>(INFRASTRUCTURE, 'HCSCluster'),
    configPools: named<objects.ConfigPool>(INFRASTRUCTURE, 'HCSMachineConfigPool'),
    templates: named<objects.Template>(INFRASTRUCTURE, 'HCSMachineTemplate'),
    hcsMachines: named<objects.HcsMachine>(INFRASTRUCTURE, 'HCSMachine'),
    plainTemplates: named<objects.Template>(INFRASTRUCTURE, 'PlainMachineTemplate'),
    plainMachines: named<objects.ProviderObject>(INFRASTRUCTURE, 'PlainMachine'),
  };
}

export type PoolKinds = ReturnType<typeof poolKinds>;

export function apiGroupName({ apiVersion = '', apiGroup }: { apiVersion?: string; apiGroup?: string }): string {
  return apiGroup ?? apiVersion.split('/', 1).join('');
}

/** Builds a reference to an object, in the form that this API version uses. */
export function referenceTo(version: ApiVersion, { apiVersion, kind }: ApiResource<unknown>, name: string) {
  return version === 'v1beta1' ? { apiVersion, kind, name } : { apiGroup: apiGroupName({ apiVersion }), kind, name };
}
