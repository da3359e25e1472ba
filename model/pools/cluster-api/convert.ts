// Converts a pool's objects to the API version that the cluster serves, and fills in the defaults of webhooks.

import { milliseconds } from '../../api/duration.js';
import { isRecord, mergeJson } from '../../util/json.js';
import { listAt, recordAt, textAt, valueAt, withField, without, type Json, type Manifest } from '../fields.js';
import { capiVersion, CLUSTER_LABEL, DEPLOYMENT_LABEL, FIELDS, groupRef, MACHINE_SPEC, withPrefix } from './objects.js';
import type { CapiVersion, ObjectRef } from './objects.js';

/** Says where a v1beta1 field is in v1beta2. A field without `to` was removed from the API. */
type FieldMove = [from: string, to?: string, convert?: (value: unknown) => unknown];

const JOIN = `${MACHINE_SPEC}.joinConfiguration`;
const EXEC = `${JOIN}.discovery.file.kubeConfig.user.exec`;

const seconds = (value: unknown) => (typeof value === 'string' ? Math.ceil(milliseconds(value) / 1000) : value);

const reference = (value: unknown) => groupRef(value as ObjectRef);
const argumentList = (value: unknown) =>
  isRecord(value) ? Object.entries(value).map(([name, text]) => ({ name, value: text })) : value;

const inPlace = (path: string, convert: FieldMove[2]): FieldMove => [path, path, convert];

const MOVES: Record<string, FieldMove[] | undefined> = {
  MachineDeployment: [
    ['spec.strategy.remediation', 'spec.remediation'],
    [FIELDS.v1beta1.deleteOrder, FIELDS.v1beta2.deleteOrder],
    [FIELDS.v1beta1.strategy, FIELDS.v1beta2.strategy],
    [FIELDS.v1beta1.rolloutAfter, FIELDS.v1beta2.rolloutAfter],
    [FIELDS.v1beta1.minReadySeconds, FIELDS.v1beta2.minReadySeconds],
    ['spec.machineNamingStrategy', 'spec.machineNaming'],
    ['spec.progressDeadlineSeconds'],
    ['spec.revisionHistoryLimit'],
    ...['nodeDrainTimeout', 'nodeVolumeDetachTimeout', 'nodeDeletionTimeout'].map((name): FieldMove => [
      `${MACHINE_SPEC}.${name}`,
      `${MACHINE_SPEC}.deletion.${name}Seconds`,
      seconds,
    ]),
    ...['infrastructureRef', 'bootstrap.configRef'].map((name) => inPlace(`${MACHINE_SPEC}.${name}`, reference)),
  ],
  KubeadmConfigTemplate: [
    inPlace(`${JOIN}.nodeRegistration.kubeletExtraArgs`, argumentList),
    [`${JOIN}.discovery.timeout`, `${JOIN}.timeouts.tlsBootstrapSeconds`, seconds],
    [`${JOIN}.apiVersion`],
    [`${JOIN}.kind`],
  ],
};

function moved(object: Manifest, [from, to, convert = (value) => value]: FieldMove): Manifest {
  const value = valueAt(object, from);
  if (value === undefined) return object;
  return to ? withField(without(object, from), to, convert(value)) : without(object, from);
}

/**
 * Converts a v1beta1 object to v1beta2, and never the other way. An API server without a conversion webhook would
 * silently drop the fields that have moved.
 */
export function inVersion(object: Manifest, version: CapiVersion): Manifest {
  if (capiVersion(object) === version || version === 'v1beta1') return object;
  const converted = (MOVES[object.kind] ?? []).reduce(moved, object);
  return { ...converted, apiVersion: object.apiVersion.replace('v1beta1', version) };
}

/** Adds the selector and its labels. The CRD requires them, but the provider's guide leaves them out. */
export function withDefaults(deployment: Manifest): Manifest {
  const cluster = { [CLUSTER_LABEL]: textAt(deployment, 'spec.clusterName') };
  const hasSelector = Object.keys(recordAt(deployment, 'spec.selector')).length > 0;
  const labels = { ...cluster, ...(!hasSelector && { [DEPLOYMENT_LABEL]: deployment.metadata.name }) };
  const version = textAt(deployment, `${MACHINE_SPEC}.version`);
  const template = { metadata: { labels }, spec: { version: version && withPrefix(version) } };
  const filled = { metadata: { labels: cluster }, spec: { selector: { matchLabels: labels }, template } };
  return mergeJson(deployment, filled) as Manifest;
}

const withDefault = (object: Manifest, field: string, value: string) =>
  textAt(object, field) ? object : withField(object, field, value);

/** Sorts the kubelet's arguments by name. Two with the same name keep their order, because the last one wins. */
function withSortedArguments(template: Manifest, field: string): Manifest {
  const argumentName = (argument: unknown) => textAt(argument, 'name') ?? '';
  const sorted = listAt(template, field).toSorted((a, b) => argumentName(a).localeCompare(argumentName(b)));
  return sorted.length > 0 ? withField(template, field, sorted) : template;
}

/**
 * Returns a template's spec in a form that compares equal whichever release of Cluster API stored it. Up to v1.10 a
 * webhook stored kubeadm's defaults, and the conversion to v1beta2 sorts the kubelet's arguments.
 */
export function comparableSpec(template: Manifest): Json {
  if (template.kind !== 'KubeadmConfigTemplate') return recordAt(template, 'spec');
  let filled = withDefault(template, `${MACHINE_SPEC}.format`, 'cloud-config');
  if (valueAt(filled, EXEC)) filled = withDefault(filled, `${EXEC}.apiVersion`, 'client.authentication.k8s.io/v1');
  for (const step of [`${MACHINE_SPEC}.initConfiguration`, JOIN]) {
    filled = withDefault(filled, `${step}.nodeRegistration.imagePullPolicy`, 'IfNotPresent');
    filled = withSortedArguments(filled, `${step}.nodeRegistration.kubeletExtraArgs`);
  }
  return recordAt(filled, 'spec');
}
