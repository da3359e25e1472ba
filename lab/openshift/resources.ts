// OpenShift's kinds and fixed names, spelled out here so that a slip in the product is noticed.

import { resource, type ApiResource } from '../../clients/kube/resources.js';
import type { Condition, KubeObject, Metadata, Taint } from '../../model/kubernetes/objects.js';

export const CONFIG_NAMESPACE = 'openshift-config';
export const MACHINE_NAMESPACE = 'openshift-machine-api';
export const MCO_NAMESPACE = 'openshift-machine-config-operator';
export const BOOTSTRAPPER = 'node-bootstrapper';
export const USER_DATA_SECRET = 'windows-user-data';

export const SERVICE_NETWORK = '172.30.0.0/16';
export const CLUSTER_DNS = '172.30.0.10';
export const CLUSTER_NETWORK = { cidr: '10.128.0.0/14', hostPrefix: 23 };
export const HYBRID_NETWORK = { cidr: '10.132.0.0/14', hostPrefix: 23 };

export const SUBNET_ANNOTATION = 'k8s.ovn.org/hybrid-overlay-node-subnet';
export const GATEWAY_MAC_ANNOTATION = 'k8s.ovn.org/hybrid-overlay-distributed-router-gateway-mac';
export const BASE_NETWORK = 'BaseOVNKubernetesHybridOverlayNetwork';
export const POD_NETWORK = 'OVNKubernetesHybridOverlayNetwork';

export interface ProxySettings {
  httpProxy?: string;
  httpsProxy?: string;
  noProxy?: string;
}

export interface Proxy extends KubeObject {
  spec: ProxySettings & { trustedCA?: { name: string } };
  status?: ProxySettings;
}

export interface Infrastructure extends KubeObject {
  status?: { platform?: string; apiServerInternalURI?: string };
}

export interface HybridOverlayConfig {
  hybridClusterNetwork?: { cidr: string; hostPrefix: number }[];
  hybridOverlayVXLANPort?: number;
}

export interface OperatorNetwork extends KubeObject {
  spec?: { defaultNetwork?: { ovnKubernetesConfig?: { hybridOverlayConfig?: HybridOverlayConfig } } };
}

export interface ControllerConfig extends KubeObject {
  spec: { kubeAPIServerServingCAData: string };
}

export interface MachineSpec {
  providerID?: string;
  providerSpec?: { value?: { userDataSecret?: { name?: string } } };
  metadata?: Partial<Metadata>;
  taints?: Taint[];
  lifecycleHooks?: { preDrain?: unknown[]; preTerminate?: unknown[] };
}

export interface MachineObject extends KubeObject {
  metadata: Metadata & { finalizers?: string[] };
  spec?: MachineSpec;
  status?: {
    phase?: 'Provisioning' | 'Provisioned' | 'Running' | 'Deleting' | 'Failed';
    addresses?: { type: string; address: string }[];
    nodeRef?: { kind: string; name: string; uid?: string };
    conditions?: Condition[];
    errorMessage?: string;
  };
}

export interface MachineSet extends KubeObject {
  spec: { replicas?: number; deletePolicy?: string; template: { metadata?: Partial<Metadata>; spec?: MachineSpec } };
  status?: { replicas?: number; readyReplicas?: number; availableReplicas?: number };
}

const CONFIG = 'config.openshift.io/v1';
const MACHINE_CONFIG = 'machineconfiguration.openshift.io/v1';
const MACHINE_API = 'machine.openshift.io/v1beta1';

export const Infrastructures = resource<Infrastructure>(CONFIG, 'Infrastructure', 'infrastructures');
export const ConfigNetworks = resource(CONFIG, 'Network', 'networks');
export const OperatorNetworks = resource<OperatorNetwork>('operator.openshift.io/v1', 'Network', 'networks');
export const Proxies = resource<Proxy>(CONFIG, 'Proxy', 'proxies');
export const ImageDigestMirrorSets = resource(CONFIG, 'ImageDigestMirrorSet', 'imagedigestmirrorsets');
export const ImageTagMirrorSets = resource(CONFIG, 'ImageTagMirrorSet', 'imagetagmirrorsets');
export const MachineConfigs = resource(MACHINE_CONFIG, 'MachineConfig', 'machineconfigs');
export const ControllerConfigs = resource<ControllerConfig>(MACHINE_CONFIG, 'ControllerConfig', 'controllerconfigs');
export const Machines = resource<MachineObject>(MACHINE_API, 'Machine', 'machines');
export const MachineSets = resource<MachineSet>(MACHINE_API, 'MachineSet', 'machinesets');
export const Services = resource('v1', 'Service', 'services');

export function manifest({ apiVersion, kind }: ApiResource<unknown>, metadata: Metadata, fields: object = {}) {
  return { apiVersion, kind, metadata, ...fields };
}

export const decoded = (base64Text = '') => Buffer.from(base64Text, 'base64').toString();
