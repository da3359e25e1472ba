// The fields of Kubernetes objects that Casement reads, as they are on the wire: timestamps are strings.

export interface Metadata {
  name: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  deletionGracePeriodSeconds?: number;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  ownerReferences?: { apiVersion: string; kind: string; name: string; uid: string; controller?: boolean }[];
  managedFields?: { manager?: string; operation?: string; subresource?: string; fieldsV1?: object }[];
}

export interface KubeObject {
  apiVersion?: string;
  kind?: string;
  metadata: Metadata;
}

export interface Condition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
  lastHeartbeatTime?: string;
  lastTransitionTime?: string;
}

export interface Taint {
  key: string;
  value?: string;
  effect: 'NoSchedule' | 'PreferNoSchedule' | 'NoExecute';
}

export interface Node extends KubeObject {
  spec?: { unschedulable?: boolean; taints?: Taint[]; providerID?: string };
  status?: {
    conditions?: Condition[];
    addresses?: { type: string; address: string }[];
    nodeInfo?: { kubeletVersion?: string; containerRuntimeVersion?: string };
    volumesAttached?: { name: string }[];
  };
}

type SecurityContext = { windowsOptions?: { hostProcess?: boolean } };

export interface PodSpec {
  nodeName?: string;
  nodeSelector?: Record<string, string>;
  tolerations?: { key?: string; operator?: string; value?: string; effect?: string }[];
  volumes?: { name: string; emptyDir?: object; ephemeral?: object; persistentVolumeClaim?: { claimName: string } }[];
  os?: { name: string };
  hostNetwork?: boolean;
  securityContext?: SecurityContext;
  containers?: { name: string; env?: { name: string; value?: string }[]; securityContext?: SecurityContext }[];
}

export interface Pod extends KubeObject {
  spec?: PodSpec;
  status?: {
    phase?: string;
    conditions?: Condition[];
    containerStatuses?: {
      name?: string;
      ready?: boolean;
      state?: { running?: { startedAt?: string }; waiting?: { reason?: string; message?: string } };
    }[];
  };
}

export interface DaemonSet extends KubeObject {
  spec: { template: { spec: PodSpec } };
  status?: { observedGeneration?: number; desiredNumberScheduled?: number; currentNumberScheduled?: number };
}

export interface LabelSelector {
  matchLabels?: Record<string, string>;
  matchExpressions?: { key: string; operator: string; values?: string[] }[];
}

export function selects({ matchLabels = {}, matchExpressions = [] }: LabelSelector, labels: Record<string, string>) {
  const meetsExpressions = matchExpressions.every(({ key, operator, values }) => {
    const value = labels[key];
    const matches = value !== undefined && (operator.includes('Exist') || (values ?? []).includes(value));
    return matches === (operator === 'In' || operator === 'Exists');
  });
  return meetsExpressions && Object.entries(matchLabels).every(([key, value]) => labels[key] === value);
}

export interface PodDisruptionBudget extends KubeObject {
  spec?: { selector?: LabelSelector; unhealthyPodEvictionPolicy?: string };
  status?: {
    observedGeneration?: number;
    disruptionsAllowed?: number;
    currentHealthy?: number;
    desiredHealthy?: number;
    expectedPods?: number;
    conditions?: Condition[];
  };
}

export interface ConfigMap extends KubeObject {
  data?: Record<string, string>;
  binaryData?: Record<string, string>;
}

export interface Secret extends KubeObject {
  data?: Record<string, string>;
}

export interface Lease extends KubeObject {
  spec?: { holderIdentity?: string; renewTime?: string; leaseDurationSeconds?: number };
}

export interface CertificateSigningRequest extends KubeObject {
  spec: {
    request: string;
    signerName: string;
    usages?: string[];
    username?: string;
    groups?: string[];
    extra?: Record<string, string[]>;
  };
  status?: { conditions?: Condition[]; certificate?: string };
}

/** One of Casement's own objects as stored; its spec and status are parsed before use. */
export interface CustomObject extends KubeObject {
  spec?: unknown;
  status?: unknown;
}

export function readyCondition(object: Node | Pod): Condition | undefined {
  return object.status?.conditions?.find((condition) => condition.type === 'Ready');
}

export function isReady(object: Node | Pod | undefined): boolean {
  return object !== undefined && readyCondition(object)?.status === 'True';
}

export function qualifiedName({ metadata }: KubeObject): string {
  return metadata.namespace ? `${metadata.namespace}/${metadata.name}` : metadata.name;
}

/** Lists the field managers that have set this field of the object's spec. */
export function specManagers({ metadata: { managedFields = [] } }: KubeObject, field: string) {
  const hasField = (fields?: { 'f:spec'?: object }) => `f:${field}` in (fields?.['f:spec'] ?? {});
  return managedFields.filter(({ fieldsV1 }) => hasField(fieldsV1)).map(({ manager }) => manager);
}
