// Decides whether Cluster API counts a machine as ready, and as available.

import { readyCondition, type Condition, type Node } from '../../kubernetes/objects.js';
import { listAt, valueAt } from '../fields.js';
import { capiVersion, fieldPaths, type CapiMachine, type MachineGroup } from './objects.js';

/** Finds a condition that takes readiness gates into account. v1beta1 keeps those under `status.v1beta2`. */
export function findCondition(machine: CapiMachine, type: string) {
  const path = capiVersion(machine) === 'v1beta2' ? 'status.conditions' : 'status.v1beta2.conditions';
  return (listAt(machine, path) as (Condition & { observedGeneration?: number })[]).find((one) => one.type === type);
}

/**
 * Says whether the condition is true for the Machine's current generation. Before v1.9, Cluster API had neither these
 * conditions nor readiness gates, so a Machine without both passes.
 */
export function meets(machine: CapiMachine, type: 'Ready' | 'Available'): boolean {
  const condition = findCondition(machine, type);
  if (!condition) return capiVersion(machine) === 'v1beta1' && listAt(machine, 'spec.readinessGates').length === 0;
  const { generation = 0 } = machine.metadata;
  return condition.status === 'True' && (condition.observedGeneration ?? generation) >= generation;
}

export const minReadyMs = (deployment: MachineGroup) =>
  Number(valueAt(deployment, fieldPaths(deployment).minReadySeconds) ?? 0) * 1000;

/**
 * Says whether a Machine whose Node is Ready is available. It also measures `minReadySeconds`, because the condition
 * Available ignores that until Cluster API v1.11.
 */
export function isAvailable(
  machine: CapiMachine,
  node: Node,
  { deployment, now }: { deployment: MachineGroup; now: number },
) {
  const readyForMs = now - (Date.parse(readyCondition(node)?.lastTransitionTime ?? '') || 0);
  const requiredMs = minReadyMs(deployment);
  return meets(machine, 'Available') && (requiredMs === 0 || readyForMs >= requiredMs);
}
