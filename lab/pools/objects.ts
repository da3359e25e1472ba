// The fields that the stand-ins read. Where the two API versions differ, both places are here.

import type { Condition, KubeObject, LabelSelector, Metadata } from '../../model/kubernetes/objects.js';

export interface PoolObject extends KubeObject {
  metadata: Metadata & { finalizers?: string[] };
  status?: Status;
}

export interface PoolCondition extends Condition {
  severity?: string;
  observedGeneration?: number;
}

/** The part of a status that each API version has in an old and a new form. */
export interface Report {
  conditions?: PoolCondition[];
  readyReplicas?: number;
  availableReplicas?: number;
  upToDateReplicas?: number;
  updatedReplicas?: number;
  unavailableReplicas?: number;
  fullyLabeledReplicas?: number;
  failureReason?: string;
  failureMessage?: string;
}

export interface Status extends Report {
  observedGeneration?: number;
  replicas?: number;
  phase?: string;
  v1beta2?: Report;
  deprecated?: { v1beta1?: Report };
}

export interface Reference {
  apiVersion?: string;
  apiGroup?: string;
  kind: string;
  name: string;
  namespace?: string;
}

export interface Address {
  type: string;
  address: string;
}

export interface MachineSpec {
  clusterName: string;
  version?: string;
  providerID?: string;
  failureDomain?: string;
  bootstrap: { configRef?: Reference; dataSecretName?: string };
  infrastructureRef: Reference;
  nodeDrainTimeout?: string;
  nodeDeletionTimeout?: string;
  nodeVolumeDetachTimeout?: string;
  deletion?: { nodeDrainTimeoutSeconds?: number; nodeVolumeDetachTimeoutSeconds?: number };
  minReadySeconds?: number;
  readinessGates?: { conditionType: string; polarity?: 'Positive' | 'Negative' }[];
  taints?: object[];
}

export interface MachineTemplate {
  metadata?: Pick<Metadata, 'labels' | 'annotations'>;
  spec: MachineSpec;
}

export interface Machine extends PoolObject {
  spec: MachineSpec;
  status?: Status & {
    nodeRef?: { name: string; uid?: string };
    nodeInfo?: { kubeletVersion?: string };
    addresses?: Address[];
    lastUpdated?: string;
    deletion?: { nodeDrainStartTime?: string; waitForNodeVolumeDetachStartTime?: string };
  };
}

export interface DrainRule extends PoolObject {
  spec: {
    drain: { behavior: 'Drain' | 'Skip' | 'WaitCompleted'; order?: number };
    machines?: { selector?: LabelSelector; clusterSelector?: LabelSelector }[];
    pods?: { selector?: LabelSelector; namespaceSelector?: LabelSelector }[];
  };
}

interface Replicated {
  clusterName: string;
  replicas: number;
  selector: LabelSelector;
  template: MachineTemplate;
  minReadySeconds?: number;
  deletion?: { order?: string };
}

export interface MachineSet extends PoolObject {
  spec: Replicated & { deletePolicy?: string };
}

export interface Strategy {
  type?: string;
  rollingUpdate?: { maxSurge?: number | string; maxUnavailable?: number | string; deletePolicy?: string };
}

export interface MachineDeployment extends PoolObject {
  spec: Replicated & {
    paused?: boolean;
    strategy?: Strategy;
    rolloutAfter?: string;
    revisionHistoryLimit?: number;
    progressDeadlineSeconds?: number;
    rollout?: { strategy?: Strategy; after?: string };
  };
}

export interface Cluster extends PoolObject {
  spec: { paused?: boolean; controlPlaneRef?: Reference; topology?: { version: string } };
}

export interface ControlPlane extends PoolObject {
  spec: { version: string };
  status?: Status & { version?: string };
}

export interface Template extends PoolObject {
  spec: { template: { spec?: Record<string, unknown> } };
}

/** A bootstrap configuration or an infrastructure machine, as far as Cluster API's contract goes. */
export interface ProviderObject extends PoolObject {
  spec?: { providerID?: string };
  status?: Status & { ready?: boolean; dataSecretName?: string; addresses?: Address[]; instanceState?: string };
}

export interface HcsMachine extends ProviderObject {
  spec?: { providerID?: string; serverId?: string; imageName?: string; configPoolRef?: { name?: string } };
}

export interface PoolEntry {
  hostname: string;
  networks: { ipAddress: string; subnetName?: string; subnetId?: string; subenetName?: string }[];
  persistentDisks?: { slot: number }[];
}

export interface Disk {
  hostname: string;
  slot: number;
  phase: string;
  ownerMachineName?: string;
}

export interface ConfigPool extends PoolObject {
  spec?: { configs?: PoolEntry[] };
  status?: Status & {
    totalCount?: number;
    availableCount?: number;
    usedConfigs?: { hostname: string; machineRef: string }[];
    persistentDiskStatus?: Disk[];
  };
}
