// Reads Cluster API's settings from either API version.

import parseDuration from 'parse-duration';
import type { LabelSelector } from '../../model/kubernetes/objects.js';
import { apiGroupName } from './kinds.js';
import type { MachineDeployment, MachineSpec, Reference, Strategy } from './objects.js';

export const deploymentStrategy = ({ spec }: MachineDeployment): Strategy =>
  spec.rollout?.strategy ?? spec.strategy ?? {};
export const isRolling = (deployment: MachineDeployment) => deploymentStrategy(deployment).type === 'RollingUpdate';

export function rolloutAfter({ spec }: MachineDeployment): number {
  const time = spec.rollout?.after ?? spec.rolloutAfter;
  return time ? Date.parse(time) : 0;
}

/** Resolves `maxSurge` and `maxUnavailable`. A percentage rounds up for the first, and down for the second. */
export function rollingUpdateBounds(deployment: MachineDeployment): { surge: number; unavailable: number } {
  if (!isRolling(deployment)) return { surge: 0, unavailable: 0 };
  const { replicas } = deployment.spec;
  const { maxSurge = 0, maxUnavailable = 0 } = deploymentStrategy(deployment).rollingUpdate ?? {};
  const count = (bound: number | string) => (typeof bound === 'number' ? bound : (parseInt(bound) * replicas) / 100);
  const [surge, unavailable] = [Math.ceil(count(maxSurge)), Math.floor(count(maxUnavailable))];
  return { surge, unavailable: Math.min(replicas, surge + unavailable === 0 ? 1 : unavailable) };
}

/** Returns the drain's timeout. Zero means no limit. */
export function drainTimeoutMs({ deletion, nodeDrainTimeout }: MachineSpec): number {
  return (deletion?.nodeDrainTimeoutSeconds ?? 0) * 1000 || (parseDuration(nodeDrainTimeout) ?? 0);
}

/** Returns the timeout of the wait for volumes. Zero means no limit. */
export function detachTimeoutMs({ deletion, nodeVolumeDetachTimeout }: MachineSpec): number {
  return (deletion?.nodeVolumeDetachTimeoutSeconds ?? 0) * 1000 || (parseDuration(nodeVolumeDetachTimeout) ?? 0);
}

/** Returns the fields that change on existing Machines without a rollout. */
export function inPlaceFields(spec: MachineSpec) {
  const { nodeDrainTimeout, nodeDeletionTimeout, nodeVolumeDetachTimeout } = spec;
  const { deletion, minReadySeconds, readinessGates, taints } = spec;
  const timeouts = { nodeDrainTimeout, nodeDeletionTimeout, nodeVolumeDetachTimeout };
  return { ...timeouts, deletion, minReadySeconds, readinessGates, taints };
}

/** Lists the differences between two templates that require a Machine to be replaced. */
export function differences(present: MachineSpec, wanted: MachineSpec): string[] {
  const identify = (reference: Reference) => `${apiGroupName(reference)}/${reference.kind}/${reference.name}`;
  const bootstrapSource = ({ bootstrap: { configRef, dataSecretName } }: MachineSpec) =>
    configRef ? identify(configRef) : dataSecretName;
  const outdated = (kind = 'spec.bootstrap') => `${kind.replace(/Template$/, '')} is not up-to-date`;
  return [
    present.version !== wanted.version && `Version ${String(present.version)}, ${String(wanted.version)} required`,
    bootstrapSource(present) !== bootstrapSource(wanted) && outdated(present.bootstrap.configRef?.kind),
    identify(present.infrastructureRef) !== identify(wanted.infrastructureRef) &&
      outdated(present.infrastructureRef.kind),
    present.failureDomain !== wanted.failureDomain && outdated('spec.failureDomain'),
  ].filter((difference) => difference !== false);
}

export function selectorText({ matchLabels = {} }: LabelSelector): string {
  const terms = Object.entries(matchLabels).map(([key, value]) => `${key}=${value}`);
  return terms.sort().join(',');
}
