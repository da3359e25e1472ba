// What the webhooks of Cluster API and the provider fill in and refuse. They see objects before the schema does.

import parseDuration from 'parse-duration';
import semver from 'semver';
import { deploymentStrategy } from './fields.js';
import { CLUSTER_LABEL, DEPLOYMENT_LABEL, type ApiVersion } from './kinds.js';
import type { ConfigPool, MachineDeployment, MachineSpec, Strategy } from './objects.js';

const TIMEOUTS = ['nodeDrainTimeout', 'nodeDeletionTimeout', 'nodeVolumeDetachTimeout'] as const;
const GO_DURATION = /^(0|([0-9]*\.?[0-9]+(ns|us|ms|s|m|h))+)$/;
const OLD_DEFAULTS = { minReadySeconds: 0, revisionHistoryLimit: 1, progressDeadlineSeconds: 600 };

export function withDefaults(version: ApiVersion, deployment: MachineDeployment): MachineDeployment {
  const { metadata, spec } = deployment;
  const { selector = {}, replicas = 1 } = spec as Partial<typeof spec>;
  const ofCluster = { [CLUSTER_LABEL]: spec.clusterName };
  const selects = Object.keys(selector.matchLabels ?? {}).length > 0 || selector.matchExpressions?.length;
  const own = { ...ofCluster, ...(!selects && { [DEPLOYMENT_LABEL]: metadata.name }) };
  const strategy = defaultStrategy(deploymentStrategy(deployment));
  const machine = { ...spec.template.spec, version: spec.template.spec.version?.replace(/^v?/, 'v') };
  const common = {
    ...spec,
    replicas,
    selector: { ...selector, matchLabels: { ...selector.matchLabels, ...own } },
    template: {
      metadata: { ...spec.template.metadata, labels: { ...spec.template.metadata?.labels, ...own } },
      spec: version === 'v1beta1' ? withOldDefaults(machine, metadata.namespace) : machine,
    },
  };
  return {
    ...deployment,
    metadata: { ...metadata, labels: { ...metadata.labels, ...ofCluster } },
    spec:
      version === 'v1beta1'
        ? { ...OLD_DEFAULTS, ...common, strategy }
        : { ...common, rollout: { ...spec.rollout, strategy } },
  };
}

function defaultStrategy({ type = 'RollingUpdate', ...rest }: Strategy): Strategy {
  if (type !== 'RollingUpdate') return { type, ...rest };
  return { type, ...rest, rollingUpdate: { maxSurge: 1, maxUnavailable: 0, ...rest.rollingUpdate } };
}

function withOldDefaults(spec: MachineSpec, namespace: string | undefined): MachineSpec {
  const { configRef } = spec.bootstrap;
  return {
    ...spec,
    ...Object.fromEntries(TIMEOUTS.map((name) => [name, spec[name] && asGoWritesIt(spec[name])])),
    bootstrap: { ...spec.bootstrap, configRef: configRef && { namespace, ...configRef } },
    infrastructureRef: { namespace, ...spec.infrastructureRef },
  };
}

/** Formats a duration as Go does. The real webhook decodes and encodes the object, so `1m` is stored as `1m0s`. */
function asGoWritesIt(duration: string): string {
  if (!GO_DURATION.test(duration)) throw new Error(`time: invalid duration "${duration}"`);
  const ms = parseDuration(duration) ?? 0;
  if (ms > 0 && ms < 1000) return `${ms}ms`;
  const [hours, minutes] = [Math.floor(ms / 3_600_000), Math.floor(ms / 60_000)];
  return `${hours ? `${hours}h` : ''}${minutes ? `${minutes % 60}m` : ''}${(ms % 60_000) / 1000}s`;
}

export function deploymentProblems(version: ApiVersion, deployment: MachineDeployment, old?: MachineDeployment) {
  const { metadata, spec } = deployment;
  const { labels = {} } = spec.template.metadata ?? {};
  const { maxSurge, maxUnavailable } = deploymentStrategy(deployment).rollingUpdate ?? {};
  const broken = {
    'metadata.name: must be a valid label value': metadata.name.length > 63,
    'spec.template.metadata.labels: must match spec.selector': Object.entries(spec.selector.matchLabels ?? {}).some(
      ([key, value]) => labels[key] !== value,
    ),
    'spec.clusterName: field is immutable': old !== undefined && old.spec.clusterName !== spec.clusterName,
    'rollingUpdate: each bound must be either an int or a percentage': [maxSurge, maxUnavailable].some(
      (bound) => typeof bound === 'string' && !/^[0-9]+%$/.test(bound),
    ),
    'spec.template.spec.version: must be a valid semantic version': !semver.valid(
      spec.template.spec.version ?? '0.0.0',
    ),
    ...(version === 'v1beta2' && newerRules(deployment)),
  };
  return Object.entries(broken).flatMap(([rule, isBroken]) => (isBroken ? [rule] : []));
}

function newerRules(deployment: MachineDeployment) {
  const { clusterName, bootstrap } = deployment.spec.template.spec;
  const { maxSurge, maxUnavailable } = deploymentStrategy(deployment).rollingUpdate ?? {};
  return {
    "spec.clusterName: must be the same as the template's": clusterName !== deployment.spec.clusterName,
    'spec.template.spec.bootstrap: needs configRef or dataSecretName':
      !bootstrap.configRef && !bootstrap.dataSecretName,
    'rollingUpdate: maxSurge and maxUnavailable cannot both be 0': [maxSurge, maxUnavailable].every(
      (bound) => parseInt(String(bound)) === 0,
    ),
  };
}

export function configPoolProblems({ spec }: ConfigPool): string[] {
  const dotted = (spec?.configs ?? []).filter(({ hostname }) => hostname.includes('..'));
  return dotted.map(({ hostname }) => `spec.configs: the hostname ${hostname} has consecutive dots`);
}
