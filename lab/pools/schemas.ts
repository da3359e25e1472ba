// Schemas for the lab's own CRDs. Each API version's fields are listed, so that the other's are dropped or refused.

import { ANY_OBJECT } from '../cluster/definitions.js';
import type { ApiVersion } from './kinds.js';

const text = { type: 'string' };
const integer = { type: 'integer' };
const intOrString = { 'x-kubernetes-int-or-string': true };
const textMap = { type: 'object', additionalProperties: text };
const enumeration = (...values: string[]) => ({ ...text, enum: values });
const list = (items: object, more = {}) => ({ type: 'array', items, ...more });
const keyedBy = (key: string) => ({ 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': [key] });
const each = (schema: object, ...names: string[]) => Object.fromEntries(names.map((name) => [name, schema]));
const fields = (properties: object, ...required: string[]) => ({ type: 'object', properties, required });
/** Checks the named fields, and keeps any others. */
const including = (properties: object) => ({ ...ANY_OBJECT, properties });

export const withSpec = (spec: object) => fields({ spec, status: ANY_OBJECT });
export const templateSchema = (spec: object) => fields({ template: fields({ metadata, spec }, 'spec') }, 'template');

const metadata = fields({ labels: textMap, annotations: textMap });
const objectReference = fields(each(text, 'apiVersion', 'kind', 'name', 'namespace', 'uid'));
const deleteOrder = enumeration('Random', 'Newest', 'Oldest');
const strategyType = enumeration('RollingUpdate', 'OnDelete');
const bounds = each(intOrString, 'maxSurge', 'maxUnavailable');
const TIMEOUTS = ['nodeDrainTimeout', 'nodeVolumeDetachTimeout', 'nodeDeletionTimeout'];

const BY_VERSION = {
  v1beta1: {
    reference: objectReference,
    machine: each(text, ...TIMEOUTS),
    set: { deletePolicy: deleteOrder, minReadySeconds: integer },
    deployment: {
      ...each(integer, 'minReadySeconds', 'progressDeadlineSeconds', 'revisionHistoryLimit'),
      rolloutAfter: { ...text, format: 'date-time' },
      strategy: fields({
        type: strategyType,
        rollingUpdate: fields({ ...bounds, deletePolicy: deleteOrder }),
        remediation: ANY_OBJECT,
      }),
      machineNamingStrategy: ANY_OBJECT,
    },
    kubeletExtraArgs: textMap,
  },
  v1beta2: {
    reference: fields(each(text, 'apiGroup', 'kind', 'name'), 'apiGroup', 'kind', 'name'),
    machine: {
      deletion: { ...fields(each(integer, ...TIMEOUTS.map((name) => `${name}Seconds`))), minProperties: 1 },
      minReadySeconds: integer,
      taints: list(ANY_OBJECT),
    },
    set: { deletion: fields({ order: deleteOrder }) },
    deployment: {
      rollout: fields({
        after: { ...text, format: 'date-time' },
        strategy: fields({ type: strategyType, rollingUpdate: { ...fields(bounds), minProperties: 1 } }, 'type'),
      }),
      deletion: fields({ order: deleteOrder }),
      ...each(ANY_OBJECT, 'remediation', 'machineNaming'),
    },
    kubeletExtraArgs: list(fields({ name: text, value: text }, 'name', 'value')),
  },
};

export function clusterApiSpecs(version: ApiVersion) {
  const { reference, kubeletExtraArgs, ...own } = BY_VERSION[version];
  const machine = fields(
    {
      ...each(text, 'clusterName', 'version', 'providerID', 'failureDomain'),
      bootstrap: fields({ configRef: reference, dataSecretName: text }),
      infrastructureRef: reference,
      readinessGates: list(ANY_OBJECT),
      ...own.machine,
    },
    'clusterName',
    'bootstrap',
    'infrastructureRef',
  );
  const template = fields({ metadata, spec: machine }, 'spec');
  const replicated = (more: object) =>
    fields(
      { clusterName: text, replicas: integer, selector: ANY_OBJECT, template, ...more },
      'clusterName',
      'selector',
      'template',
    );
  return {
    cluster: including({ controlPlaneRef: reference, infrastructureRef: reference }),
    machine,
    set: replicated(own.set),
    deployment: replicated({ ...own.deployment, paused: { type: 'boolean' } }),
    bootstrap: including({ joinConfiguration: including({ nodeRegistration: including({ kubeletExtraArgs }) }) }),
  };
}

export const DRAIN_RULE_SPEC = fields(
  {
    drain: fields({ behavior: enumeration('Drain', 'Skip', 'WaitCompleted'), order: integer }, 'behavior'),
    machines: list(fields(each(ANY_OBJECT, 'selector', 'clusterSelector')), { minItems: 1 }),
    pods: list(fields(each(ANY_OBJECT, 'selector', 'namespaceSelector')), { minItems: 1 }),
  },
  'drain',
);

const disk = { size: { ...integer, minimum: 1 }, type: { ...text, minLength: 1 }, format: text, mountPath: text };
const volume = fields(disk, 'size', 'type');
const persistentDisk = fields(
  { ...disk, slot: { ...integer, minimum: 0 }, mountOptions: list(text) },
  'slot',
  'size',
  'type',
);
const network = fields(each(text, 'ipAddress', 'subnetName', 'subnetId', 'subenetName'), 'ipAddress');
const entry = fields(
  {
    hostname: { ...text, maxLength: 253, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$' },
    networks: list(network, { minItems: 1 }),
    persistentDisks: list(persistentDisk, keyedBy('slot')),
  },
  'hostname',
  'networks',
);

export const CONFIG_POOL_SPEC = fields({ configs: list(entry, { minItems: 1, ...keyedBy('hostname') }) });

export const HCS_MACHINE_SPEC = fields({
  ...each(text, 'imageName', 'flavorName', 'availabilityZone', 'keyPairName', 'adminPassword'),
  ...each(text, 'providerID', 'serverId', 'serverName', 'jobId'),
  rootVolume: volume,
  dataVolumes: list(volume),
  configPoolRef: objectReference,
});
