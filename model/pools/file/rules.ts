// The rules for each of a pool file's four objects, and for the references between them.

import { z } from 'zod';
import { milliseconds } from '../../api/duration.js';
import {
  BOOTSTRAP_GROUP,
  CAPI_GROUP,
  CAPI_VERSIONS,
  capiVersion,
  fieldPaths,
  MACHINE_SPEC,
  refGroup,
  StrategySchema,
} from '../cluster-api/objects.js';
import { resolvedMaxSurge } from '../cluster-api/strategy.js';
import {
  KubernetesVersionSchema,
  LabelNameSchema,
  ObjectNameSchema,
  ReplicasSchema,
  required,
} from '../field-schemas.js';
import { listStrings, textAt, valueAt, type FieldError, type Manifest } from '../fields.js';
import { describeShortage } from '../providers/entries.js';
import { isPasswordField } from '../providers/passwords.js';
import type { Provider } from '../providers/provider.js';
import { findMiscasedFields } from './spelling.js';

/** The four objects of a pool file, in the order in which they are applied. */
export const PARTS = ['configPool', 'template', 'bootstrap', 'deployment'] as const;

export type Part = (typeof PARTS)[number];
export type PoolFile = Record<Part, Manifest>;

/** The objects that a file has, which may not be all four, and the provider that they are for. */
type Parts = Partial<PoolFile> & { provider: Provider };

export const partKinds = (provider: Provider): Record<Part, string> => ({
  configPool: provider.configPoolKind,
  template: provider.templateKind,
  bootstrap: 'KubeadmConfigTemplate',
  deployment: 'MachineDeployment',
});

/** A `nodeDrainTimeout` below this gets a warning. It is the default timeout of Casement's own drain. */
const SHORT_DRAIN_MS = 30 * 60_000;

const object = <T extends z.ZodRawShape>(shape: T) => z.looseObject(shape, required('must be an object'));
const apiVersionsIn = (group: string) => CAPI_VERSIONS.map((version) => `${group}/${version}`);

function manifest(apiVersions: string[], spec: z.ZodType, name: z.ZodType = ObjectNameSchema) {
  const metadata = object({ name, namespace: LabelNameSchema.optional() });
  return z.looseObject({ apiVersion: z.enum(apiVersions, `must be ${apiVersions.join(' or ')}`), metadata, spec });
}

const DURATION_RULE = 'must be a duration, such as 10m';
const duration = z
  .string(DURATION_RULE)
  .regex(/^(0|(\d+(\.\d+)?(ms|s|m|h))+)$/, DURATION_RULE)
  .optional();
const SHARE_RULE = 'must be a count, or a percentage such as 25%';
const share = z.union([z.int().min(0, SHARE_RULE), z.string().regex(/^\d+%$/, SHARE_RULE)], SHARE_RULE).optional();
const strategy = object({
  type: z.enum(StrategySchema.options, 'must be RollingUpdate or OnDelete').optional(),
  rollingUpdate: object({ maxSurge: share, maxUnavailable: share }).optional(),
}).optional();
const reference = object({ name: ObjectNameSchema });

const DeploymentSpecSchema = object({
  clusterName: ObjectNameSchema,
  replicas: ReplicasSchema,
  strategy,
  rollout: object({ strategy }).optional(),
  template: object({
    spec: object({
      clusterName: ObjectNameSchema,
      version: KubernetesVersionSchema,
      bootstrap: object({ configRef: reference }),
      infrastructureRef: reference,
      nodeDrainTimeout: duration,
      nodeDeletionTimeout: duration,
      nodeVolumeDetachTimeout: duration,
    }),
  }),
});

const partSchemas = ({ apiVersion, schemas }: Provider): Record<Part, z.ZodType> => ({
  configPool: manifest([apiVersion], schemas.configPoolSpec),
  template: manifest([apiVersion], schemas.templateSpec),
  bootstrap: manifest(apiVersionsIn(BOOTSTRAP_GROUP), object({ template: object({}) })),
  // The MachineDeployment's name becomes the value of a label.
  deployment: manifest(
    apiVersionsIn(CAPI_GROUP),
    DeploymentSpecSchema,
    ObjectNameSchema.max(63, 'must be at most 63 characters'),
  ),
});

/**
 * Finds leftover placeholders such as <worker-ip>. Scripts, files and passwords may contain angle brackets of their
 * own, so the pattern is stricter there, and a password is never quoted.
 */
export function findPlaceholders(manifestObject: Manifest): FieldError[] {
  return listStrings(manifestObject).flatMap(({ field, text }) => {
    const isFreeText = /Commands\.|\.content$|\.annotations\./.test(field);
    const pattern = isFreeText ? /<[a-z0-9]+(-[a-z0-9]+)+>/g : /<[^<>\n]+>/g;
    const found = text.match(pattern)?.find((tag) => !text.includes(tag.replace('<', '</')));
    if (!found || (isPasswordField(field) && found !== text)) return [];
    return { field, message: `${isPasswordField(field) ? 'it' : found} is still a placeholder; fill it in` };
  });
}

/** Checks that a field names the object that this file has. */
function danglingNameErrors(from: Manifest | undefined, field: string, part: Part, parts: Parts): FieldError[] {
  const [name, target] = [textAt(from, field), parts[part]];
  if (name === undefined || name === textAt(target, 'metadata.name')) return [];
  const kind = partKinds(parts.provider)[part];
  const has = target ? `whose ${kind} is ${textAt(target, 'metadata.name') ?? 'unnamed'}` : `which has no ${kind}`;
  return [{ field, message: `${name} is not in this file, ${has}` }];
}

function referenceErrors(parts: Parts, deployment: Manifest, field: string, part: Part): FieldError[] {
  if (valueAt(deployment, field) === undefined) return [];
  const group = part === 'bootstrap' ? BOOTSTRAP_GROUP : refGroup(parts.provider);
  const kind = partKinds(parts.provider)[part];
  const groupField = `${field}.${capiVersion(deployment) === 'v1beta2' ? 'apiGroup' : 'apiVersion'}`;
  const namespace = textAt(deployment, `${field}.namespace`);
  const errors = [
    textAt(deployment, `${field}.kind`) !== kind && {
      field: `${field}.kind`,
      message: `must be ${kind}`,
    },
    textAt(deployment, groupField)?.split('/')[0] !== group && {
      field: groupField,
      message: `must name the group ${group}`,
    },
    ![undefined, deployment.metadata.namespace].includes(namespace) && {
      field: `${field}.namespace`,
      message: "must be the MachineDeployment's namespace",
    },
  ];
  return [
    ...errors.filter((error) => error !== false),
    ...danglingNameErrors(deployment, `${field}.name`, part, parts),
  ];
}

function strategyErrors({ provider, configPool }: Parts, deployment: Manifest): FieldError[] {
  const { strategy: own } = fieldPaths(deployment);
  const other = own === 'spec.strategy' ? 'spec.rollout' : 'spec.strategy';
  if (valueAt(deployment, other) !== undefined)
    return [{ field: other, message: `is not a field in ${capiVersion(deployment)}; write ${own}` }];
  const field = `${own}.rollingUpdate.maxSurge`;
  const isZero = (name: string, unset: number) =>
    [0, '0%'].includes((valueAt(deployment, `${own}.rollingUpdate.${name}`) ?? unset) as number);
  if (isZero('maxSurge', 1) && isZero('maxUnavailable', 0))
    return [{ field, message: 'cannot be 0 while maxUnavailable is 0 or unset' }];
  const surges = provider.hasPersistentDisks(configPool) && resolvedMaxSurge(deployment, 1) > 0;
  return surges ? [{ field, message: 'must be 0, since the entries have persistent disks' }] : [];
}

function deploymentErrors(parts: Parts, deployment: Manifest): FieldError[] {
  const [outer, inner] = ['spec', MACHINE_SPEC].map((path) => textAt(deployment, `${path}.clusterName`));
  return [
    ...(outer && inner && outer !== inner
      ? [{ field: `${MACHINE_SPEC}.clusterName`, message: `differs from spec.clusterName (${outer})` }]
      : []),
    ...referenceErrors(parts, deployment, `${MACHINE_SPEC}.infrastructureRef`, 'template'),
    ...referenceErrors(parts, deployment, `${MACHINE_SPEC}.bootstrap.configRef`, 'bootstrap'),
    ...strategyErrors(parts, deployment),
  ];
}

function capacityErrors({ provider, configPool, deployment }: Parts): FieldError[] {
  const [replicas, entries] = [valueAt(deployment, 'spec.replicas'), provider.entries(configPool).length];
  if (!deployment || typeof replicas !== 'number') return [];
  const message = describeShortage(entries, { replicas, surge: resolvedMaxSurge(deployment, replicas) });
  return message ? [{ field: provider.entriesField, message }] : [];
}

function drainWarnings(deployment: Manifest): FieldError[] {
  const field = fieldPaths(deployment).drainTimeout;
  const value = valueAt(deployment, field);
  const timeout = typeof value === 'number' ? `${value}s` : textAt(deployment, field);
  const ms = milliseconds(timeout ?? '');
  if (ms <= 0 || ms >= SHORT_DRAIN_MS) return [];
  const effect = `after ${timeout ?? ''} Cluster API deletes a machine even if a disruption budget still refuses`;
  return [
    {
      field,
      message: `overrides disruption budgets: ${effect}. Casement drains a node before it deletes the machine, but a health check or an autoscaler does not`,
    },
  ];
}

/** Checks one object of a pool file, alone and against the others. */
export function findErrors(part: Part, it: Manifest, parts: Parts): FieldError[] {
  const { provider } = parts;
  const shape = (partSchemas(provider)[part].safeParse(it).error?.issues ?? []).map(({ path, message }) => ({
    field: path.join('.'),
    message,
  }));
  const poolNamespace = textAt(parts.deployment, 'metadata.namespace');
  const isInOtherNamespace =
    poolNamespace !== undefined && (textAt(it, 'metadata.namespace') ?? poolNamespace) !== poolNamespace;
  const crossChecks: Record<Part, () => FieldError[]> = {
    configPool: () => [...provider.configPoolErrors(it), ...capacityErrors(parts)],
    template: () => [
      ...provider.templateErrors(it, parts.configPool),
      ...danglingNameErrors(it, provider.configPoolField, 'configPool', parts),
    ],
    bootstrap: () => [],
    deployment: () => deploymentErrors(parts, it),
  };
  const namespaceErrors = isInOtherNamespace
    ? [{ field: 'metadata.namespace', message: `must be the MachineDeployment's namespace, ${poolNamespace}` }]
    : [];
  return [...shape, ...findMiscasedFields(it.spec, 'spec'), ...namespaceErrors, ...crossChecks[part]()];
}

export function findWarnings(part: Part, it: Manifest, { provider, deployment }: Parts): FieldError[] {
  const version = textAt(deployment, `${MACHINE_SPEC}.version`);
  const warnings: Record<Part, () => FieldError[]> = {
    configPool: () => provider.configPoolWarnings(it),
    template: () => [...provider.imageWarnings(it, version), ...provider.templateWarnings(it)],
    bootstrap: () => provider.bootstrapWarnings(it, version),
    deployment: () => drainWarnings(it),
  };
  return warnings[part]();
}
