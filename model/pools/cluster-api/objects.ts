// Reads and patches Cluster API's objects, in both v1beta1 and v1beta2.

import { z } from 'zod';
import type { Condition, KubeObject } from '../../kubernetes/objects.js';
import { mergeJson } from '../../util/json.js';
import { nested, textAt, type Json } from '../fields.js';

export const CAPI_GROUP = 'cluster.x-k8s.io';
export const BOOTSTRAP_GROUP = `bootstrap.${CAPI_GROUP}`;
export const CLUSTER_LABEL = `${CAPI_GROUP}/cluster-name`;
export const DEPLOYMENT_LABEL = `${CAPI_GROUP}/deployment-name`;
/**
 * A MachineSet deletes a Machine with this annotation first when it scales down. The annotation alone deletes nothing.
 */
export const DELETE_MACHINE_ANNOTATION = `${CAPI_GROUP}/delete-machine`;
export const PAUSED_ANNOTATION = `${CAPI_GROUP}/paused`;
export const AUTOSCALER_ANNOTATION = `${CAPI_GROUP}/cluster-api-autoscaler-node-group-max-size`;
export const NO_CREATE_ANNOTATION = `${CAPI_GROUP}/disable-machine-create`;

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

export interface Conditioned extends KubeObject {
  status?: { conditions?: Condition[] };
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

/**
 * Returns a key that is equal for two revisions that Cluster API treats as the same. It ignores the API version of a
 * reference.
 */
export function revisionKey({
  version,
  infrastructure,
  bootstrap,
  dataSecretName,
  failureDomain,
}: TemplateRevision): string {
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
export const strategyPatch = (deployment: MachineGroup, type: Strategy) =>
  nested(`${fieldPaths(deployment).strategy}.type`, type);

/**
 * Points the MachineDeployment at a revision and sets the strategy OnDelete. Both change in one patch, so that Cluster
 * API never starts a rollout of its own.
 */
export function repointPatch(deployment: MachineGroup, target: TemplateRevision): Json {
  // A reference that was recorded under v1beta1 may be written under v1beta2.
  const ref = (to: ObjectRef) =>
    capiVersion(deployment) === 'v1beta2' ? { apiGroup: refGroup(to), kind: to.kind, name: to.name } : to;
  const spec = {
    version: target.version ?? null,
    failureDomain: target.failureDomain ?? null,
    infrastructureRef: ref(target.infrastructure),
    bootstrap: {
      configRef: target.bootstrap ? ref(target.bootstrap) : null,
      dataSecretName: target.dataSecretName ?? null,
    },
  };
  return mergeJson(strategyPatch(deployment, 'OnDelete'), nested(MACHINE_SPEC, spec));
}
