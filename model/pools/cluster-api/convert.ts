// Converts a pool file's objects to the API version that the cluster serves, and fills in the webhook's defaults.

import { milliseconds } from '../../api/duration.js';
import { isRecord, mergeJson } from '../../util/json.js';
import { nested, recordAt, textAt, valueAt, without, type Manifest } from '../fields.js';
import { capiVersion, CLUSTER_LABEL, DEPLOYMENT_LABEL, FIELDS, MACHINE_SPEC, refGroup, withPrefix } from './objects.js';
import type { CapiVersion, ObjectRef } from './objects.js';

/** Says where a v1beta1 field is in v1beta2. A field without `to` was removed from the API. */
type FieldMove = [from: string, to?: string, convert?: (value: unknown) => unknown];

const JOIN = `${MACHINE_SPEC}.joinConfiguration`;

const seconds = (value: unknown) => (typeof value === 'string' ? Math.ceil(milliseconds(value) / 1000) : value);

const argumentList = (value: unknown) =>
  isRecord(value) ? Object.entries(value).map(([name, text]) => ({ name, value: text })) : value;

function groupRef(value: unknown) {
  const ref = value as ObjectRef;
  return { apiGroup: refGroup(ref), kind: ref.kind, name: ref.name };
}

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
    inPlace(`${MACHINE_SPEC}.infrastructureRef`, groupRef),
    inPlace(`${MACHINE_SPEC}.bootstrap.configRef`, groupRef),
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
  const rest = without(object, from);
  return to ? (mergeJson(rest, nested(to, convert(value))) as Manifest) : rest;
}

/**
 * Converts a v1beta1 object to v1beta2, and never the other way. An API server without a conversion webhook would
 * silently drop the fields that have moved.
 */
export function inVersion(object: Manifest, version: CapiVersion): Manifest {
  if (capiVersion(object) === version || version === 'v1beta1') return object;
  const converted = (MOVES[object.kind] ?? []).reduce(moved, object);
  return { ...converted, apiVersion: `${refGroup(object)}/${version}` };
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
