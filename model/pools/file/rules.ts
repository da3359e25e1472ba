// The rules for each of a pool file's four objects, and for the references between them.

import { milliseconds } from '../../api/duration.js';
import { BOOTSTRAP_GROUP, capiVersion, fieldPaths, MACHINE_SPEC, refGroup } from '../cluster-api/objects.js';
import { rollingUpdateBounds } from '../cluster-api/strategy.js';
import { textAt, valueAt, type FieldError, type Manifest } from '../fields.js';
import { describeShortage } from '../providers/entries.js';
import type { Provider } from '../providers/provider.js';
import { partSchemas } from './schemas.js';
import { findMiscasedFields } from './spelling.js';

export type Part = 'configPool' | 'template' | 'bootstrap' | 'deployment';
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

/** Checks that a field names the object that this file has. */
function* danglingNameErrors(from: Manifest, field: string, part: Part, parts: Parts) {
  const name = textAt(from, field);
  const present = textAt(parts[part], 'metadata.name');
  const kind = partKinds(parts.provider)[part];
  const has = parts[part] ? `whose ${kind} is ${present ?? 'unnamed'}` : `which has no ${kind}`;
  if (name && name !== present) yield { field, message: `${name} is not in this file, ${has}` };
}

function* referenceErrors(parts: Parts, deployment: Manifest, field: string, part: Part) {
  if (valueAt(deployment, field) === undefined) return;
  const kind = partKinds(parts.provider)[part];
  if (textAt(deployment, `${field}.kind`) !== kind) yield { field: `${field}.kind`, message: `must be ${kind}` };
  const group = part === 'bootstrap' ? BOOTSTRAP_GROUP : refGroup(parts.provider);
  const groupField = `${field}.${capiVersion(deployment) === 'v1beta2' ? 'apiGroup' : 'apiVersion'}`;
  if (textAt(deployment, groupField)?.split('/')[0] !== group)
    yield { field: groupField, message: `must name the group ${group}` };
  if (![undefined, deployment.metadata.namespace].includes(textAt(deployment, `${field}.namespace`)))
    yield { field: `${field}.namespace`, message: "must be the MachineDeployment's namespace" };
  yield* danglingNameErrors(deployment, `${field}.name`, part, parts);
}

function* deploymentErrors(parts: Parts, deployment: Manifest) {
  const [outer, inner] = ['spec', MACHINE_SPEC].map((path) => textAt(deployment, `${path}.clusterName`));
  if (outer && inner && outer !== inner)
    yield { field: `${MACHINE_SPEC}.clusterName`, message: `differs from spec.clusterName (${outer})` };
  yield* referenceErrors(parts, deployment, `${MACHINE_SPEC}.infrastructureRef`, 'template');
  yield* referenceErrors(parts, deployment, `${MACHINE_SPEC}.bootstrap.configRef`, 'bootstrap');

  const { strategy: own } = fieldPaths(deployment);
  const other = own === 'spec.strategy' ? 'spec.rollout' : 'spec.strategy';
  const field = `${own}.rollingUpdate.maxSurge`;
  const isZero = (name: string, unset: number) =>
    [0, '0%'].includes((valueAt(deployment, `${own}.rollingUpdate.${name}`) ?? unset) as number);
  const { hasPersistentDisks } = parts.provider.describeConfigPool(parts.configPool);
  if (valueAt(deployment, other) !== undefined)
    yield { field: other, message: `is not a field in ${capiVersion(deployment)}; write ${own}` };
  else if (isZero('maxSurge', 1) && isZero('maxUnavailable', 0))
    yield { field, message: 'cannot be 0 while maxUnavailable is 0 or unset' };
  else if (hasPersistentDisks && rollingUpdateBounds(deployment, 1).maxSurge > 0)
    yield { field, message: 'must be 0, since the entries have persistent disks' };
}

function* capacityErrors({ provider, configPool, deployment }: Parts) {
  const replicas = valueAt(deployment, 'spec.replicas');
  if (!deployment || typeof replicas !== 'number') return;
  const { maxSurge } = rollingUpdateBounds(deployment, replicas);
  const message = describeShortage(provider.listEntries(configPool).length, replicas, maxSurge);
  if (message) yield { field: provider.entriesField, message };
}

/** Checks one object of a pool file, alone and against the others. */
export function* findErrors(part: Part, it: Manifest, parts: Parts): Generator<FieldError> {
  const { provider } = parts;
  for (const { path, message } of partSchemas(provider)[part].safeParse(it).error?.issues ?? [])
    yield { field: path.join('.'), message };
  yield* findMiscasedFields(it.spec, 'spec');
  const namespace = textAt(parts.deployment, 'metadata.namespace');
  if (namespace && (textAt(it, 'metadata.namespace') ?? namespace) !== namespace)
    yield { field: 'metadata.namespace', message: `must be the MachineDeployment's namespace, ${namespace}` };
  yield* provider.errors(it, parts.configPool);
  if (part === 'configPool') yield* capacityErrors(parts);
  if (part === 'template') yield* danglingNameErrors(it, provider.configPoolField, 'configPool', parts);
  if (part === 'deployment') yield* deploymentErrors(parts, it);
}

export function drainWarnings(deployment: Manifest): FieldError[] {
  const field = fieldPaths(deployment).drainTimeout;
  const value = valueAt(deployment, field);
  const timeout = typeof value === 'number' ? `${value}s` : (textAt(deployment, field) ?? '');
  const ms = milliseconds(timeout);
  if (ms <= 0 || ms >= SHORT_DRAIN_MS) return [];
  const effect = `after ${timeout} Cluster API deletes a machine even if a disruption budget still refuses`;
  const message = `overrides disruption budgets: ${effect}. Casement drains a node before it deletes the machine, but a health check or an autoscaler does not`;
  return [{ field, message }];
}
