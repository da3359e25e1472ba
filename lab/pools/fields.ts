// What Cluster API's settings mean, wherever the API version keeps them.

import parseDuration from 'parse-duration';
import type { LabelSelector } from '../../model/kubernetes/objects.js';
import { groupOf } from './kinds.js';
import type { MachineDeployment, MachineSpec, Reference, Strategy } from './objects.js';

export const strategyOf = ({ spec }: MachineDeployment): Strategy => spec.rollout?.strategy ?? spec.strategy ?? {};
export const isRolling = (deployment: MachineDeployment) => strategyOf(deployment).type === 'RollingUpdate';

export function rolloutAfter({ spec }: MachineDeployment): number {
  const time = spec.rollout?.after ?? spec.rolloutAfter;
  return time ? Date.parse(time) : 0;
}

/** A percentage rounds up for the surge, and down for the unavailable. */
export function boundsOf(deployment: MachineDeployment): { surge: number; unavailable: number } {
  if (!isRolling(deployment)) return { surge: 0, unavailable: 0 };
  const { replicas } = deployment.spec;
  const { maxSurge = 0, maxUnavailable = 0 } = strategyOf(deployment).rollingUpdate ?? {};
  const count = (bound: number | string) => (typeof bound === 'number' ? bound : (parseInt(bound) * replicas) / 100);
  const [surge, unavailable] = [Math.ceil(count(maxSurge)), Math.floor(count(maxUnavailable))];
  return { surge, unavailable: Math.min(replicas, surge + unavailable === 0 ? 1 : unavailable) };
}

/** Zero means for ever. */
export function drainTimeoutMs({ deletion, nodeDrainTimeout }: MachineSpec): number {
  return (deletion?.nodeDrainTimeoutSeconds ?? 0) * 1000 || (parseDuration(nodeDrainTimeout) ?? 0);
}

/** Zero means for ever. */
export function detachTimeoutMs({ deletion, nodeVolumeDetachTimeout }: MachineSpec): number {
  return (deletion?.nodeVolumeDetachTimeoutSeconds ?? 0) * 1000 || (parseDuration(nodeVolumeDetachTimeout) ?? 0);
}

/** The fields that reach existing Machines without a rollout. */
export function inPlaceFields(spec: MachineSpec) {
  const { nodeDrainTimeout, nodeDeletionTimeout, nodeVolumeDetachTimeout } = spec;
  const { deletion, minReadySeconds, readinessGates, taints } = spec;
  const timeouts = { nodeDrainTimeout, nodeDeletionTimeout, nodeVolumeDetachTimeout };
  return { ...timeouts, deletion, minReadySeconds, readinessGates, taints };
}

/** Why a Machine made from one template would have to be replaced to match the other. */
export function differences(present: MachineSpec, wanted: MachineSpec): string[] {
  const identify = (reference: Reference) => `${groupOf(reference)}/${reference.kind}/${reference.name}`;
  const bootstrapOf = ({ bootstrap: { configRef, dataSecretName } }: MachineSpec) =>
    configRef ? identify(configRef) : dataSecretName;
  const outdated = (kind = 'spec.bootstrap') => `${kind.replace(/Template$/, '')} is not up-to-date`;
  return [
    present.version !== wanted.version && `Version ${String(present.version)}, ${String(wanted.version)} required`,
    bootstrapOf(present) !== bootstrapOf(wanted) && outdated(present.bootstrap.configRef?.kind),
    identify(present.infrastructureRef) !== identify(wanted.infrastructureRef) &&
      outdated(present.infrastructureRef.kind),
    present.failureDomain !== wanted.failureDomain && outdated('spec.failureDomain'),
  ].filter((difference) => difference !== false);
}

export function selectorText({ matchLabels = {} }: LabelSelector): string {
  const terms = Object.entries(matchLabels).map(([key, value]) => `${key}=${value}`);
  return terms.sort().join(',');
}
