// Reads Cluster API's objects, in both v1beta1 and v1beta2.

import { z } from 'zod';
import type { Condition, KubeObject } from '../../kubernetes/objects.js';
import { listAt, textAt, valueAt, withField } from '../fields.js';

export const CAPI_GROUP = 'cluster.x-k8s.io';
export const BOOTSTRAP_GROUP = `bootstrap.${CAPI_GROUP}`;
export const CLUSTER_LABEL = `${CAPI_GROUP}/cluster-name`;
export const DEPLOYMENT_LABEL = `${CAPI_GROUP}/deployment-name`;
/** On a scale-down, a MachineSet deletes a Machine with this annotation first. The annotation alone deletes nothing. */
export const DELETE_MACHINE_ANNOTATION = `${CAPI_GROUP}/delete-machine`;

/** The path of the machine's spec in a MachineDeployment, a MachineSet and each kind of template. */
export const MACHINE_SPEC = 'spec.template.spec';

/** The supported API versions, with the preferred one first. */
export const CAPI_VERSIONS = ['v1beta2', 'v1beta1'] as const;
export type CapiVersion = (typeof CAPI_VERSIONS)[number];

/** The paths of the MachineDeployment's fields that moved between the API versions. */
export const FIELDS = {
  v1beta1: {
    strategy: 'spec.strategy',
    rolloutAfter: 'spec.rolloutAfter',
    deleteOrder: 'spec.strategy.rollingUpdate.deletePolicy',
    minReadySeconds: 'spec.minReadySeconds',
    drainTimeout: 'spec.template.spec.nodeDrainTimeout',
  },
  v1beta2: {
    strategy: 'spec.rollout.strategy',
    rolloutAfter: 'spec.rollout.after',
    deleteOrder: 'spec.deletion.order',
    minReadySeconds: 'spec.template.spec.minReadySeconds',
    drainTimeout: 'spec.template.spec.deletion.nodeDrainTimeoutSeconds',
  },
} satisfies Record<CapiVersion, Record<string, string>>;

/** A reference to another object. It has `apiVersion` in v1beta1, and `apiGroup` in v1beta2. */
const RefSchema = z.object({
  apiVersion: z.string().optional(),
  apiGroup: z.string().optional(),
  kind: z.string(),
  name: z.string(),
});

/** The fields of a MachineDeployment's template that cannot change without replacing machines. */
export const TemplateRevisionSchema = z.object({
  version: z.string().optional(),
  infrastructure: RefSchema,
  bootstrap: RefSchema.optional(),
  dataSecretName: z.string().optional(),
  failureDomain: z.string().optional(),
});

export const StrategySchema = z.enum(['RollingUpdate', 'OnDelete']);

export type ObjectRef = z.infer<typeof RefSchema>;
export type TemplateRevision = z.infer<typeof TemplateRevisionSchema>;
export type Strategy = z.infer<typeof StrategySchema>;

interface MachineSpec {
  version?: string;
  providerID?: string;
  failureDomain?: string;
  bootstrap?: { configRef?: ObjectRef; dataSecretName?: string };
  infrastructureRef: ObjectRef;
}

export interface CapiMachine extends KubeObject {
  spec: MachineSpec;
  status?: { phase?: string; nodeRef?: { name: string }; conditions?: Condition[] };
}

/** A MachineDeployment or a MachineSet. */
export interface MachineGroup extends KubeObject {
  spec: { clusterName: string; replicas?: number; paused?: boolean; template: { spec: MachineSpec } };
  status?: { observedGeneration?: number; conditions?: Condition[] };
}

export interface CapiCluster extends KubeObject {
  spec?: { paused?: boolean; controlPlaneRef?: ObjectRef; topology?: { version?: string } };
}

export const refGroup = ({ apiGroup, apiVersion }: Partial<ObjectRef>) => apiGroup ?? apiVersion?.split('/')[0] ?? '';

/** Writes a reference as v1beta2 has it. */
export const groupRef = (ref: ObjectRef) => ({ apiGroup: refGroup(ref), kind: ref.kind, name: ref.name });

export const capiVersion = ({ apiVersion }: { apiVersion?: string }): CapiVersion =>
  apiVersion?.endsWith('/v1beta2') ? 'v1beta2' : 'v1beta1';

export const fieldPaths = (deployment: { apiVersion?: string }) => FIELDS[capiVersion(deployment)];

/** Adds the leading "v" to a Kubernetes version, as Cluster API's webhook does. */
export const withPrefix = (version: string) => version.replace(/^v?/, 'v');

export function templateRevision({ spec }: Pick<MachineGroup, 'spec'>): TemplateRevision {
  const { version, infrastructureRef, bootstrap, failureDomain } = spec.template.spec;
  return TemplateRevisionSchema.parse({
    version: version && withPrefix(version),
    infrastructure: infrastructureRef,
    bootstrap: bootstrap?.configRef,
    dataSecretName: bootstrap?.dataSecretName,
    failureDomain,
  });
}

/** Two revisions have the same key if Cluster API treats them as the same. It ignores a reference's API version. */
export function revisionKey(revision: TemplateRevision): string {
  const { version, infrastructure, bootstrap, dataSecretName, failureDomain } = revision;
  const refKey = (ref?: ObjectRef) => ref && [refGroup(ref), ref.kind, ref.name].join('/');
  return [version, refKey(infrastructure), refKey(bootstrap), dataSecretName, failureDomain].join(' ');
}

export const isSameRevision = (a: TemplateRevision, b: TemplateRevision) => revisionKey(a) === revisionKey(b);

export function describeRevision({ version, infrastructure, bootstrap }: TemplateRevision): string {
  const templates = [infrastructure, bootstrap].flatMap((ref) => (ref ? `${ref.kind} ${ref.name}` : []));
  return `${version ?? 'no set version'} with ${templates.join(' and ')}`;
}

export function strategyType(deployment: { apiVersion?: string }): Strategy {
  return textAt(deployment, `${fieldPaths(deployment).strategy}.type`) === 'OnDelete' ? 'OnDelete' : 'RollingUpdate';
}

/** Sets the strategy's type. It keeps the `rollingUpdate` settings, which apply again once the strategy is restored. */
export const withStrategy = (patch: object, deployment: MachineGroup, type: Strategy) =>
  withField(patch, `${fieldPaths(deployment).strategy}.type`, type);

/** Sets the revision and the strategy OnDelete in one patch, so that Cluster API never starts a rollout of its own. */
export function repointPatch(deployment: MachineGroup, target: TemplateRevision): object {
  // A reference that was recorded under v1beta1 may be written under v1beta2.
  const ref = (to: ObjectRef) => (capiVersion(deployment) === 'v1beta2' ? groupRef(to) : to);
  const { version = null, failureDomain = null, infrastructure, bootstrap, dataSecretName = null } = target;
  return withField(withStrategy({}, deployment, 'OnDelete'), MACHINE_SPEC, {
    version,
    failureDomain,
    infrastructureRef: ref(infrastructure),
    bootstrap: { configRef: bootstrap ? ref(bootstrap) : null, dataSecretName },
  });
}

/** Finds a condition that takes readiness gates into account. v1beta1 keeps those under `status.v1beta2`. */
export function findCondition(machine: CapiMachine, type: string) {
  const path = capiVersion(machine) === 'v1beta2' ? 'status.conditions' : 'status.v1beta2.conditions';
  return (listAt(machine, path) as (Condition & { observedGeneration?: number })[]).find((one) => one.type === type);
}

/** Says whether the condition is true for the Machine's current generation. */
export function meets(machine: CapiMachine, type: 'Ready' | 'Available'): boolean {
  const condition = findCondition(machine, type);
  // Before v1.9, Cluster API had neither these conditions nor readiness gates, so a Machine without both passes.
  if (!condition) return capiVersion(machine) === 'v1beta1' && listAt(machine, 'spec.readinessGates').length === 0;
  const { generation = 0 } = machine.metadata;
  return condition.status === 'True' && (condition.observedGeneration ?? generation) >= generation;
}

export const minReadyMs = (deployment: MachineGroup) =>
  Number(valueAt(deployment, fieldPaths(deployment).minReadySeconds) ?? 0) * 1000;
