// Whether Cluster API counts a machine as ready, and as available.

import { readyCondition, type Condition, type Node } from '../kubernetes/objects.js';
import { fieldsOf, versionOf, type Machine, type MachineGroup } from './cluster-api.js';
import { listAt, valueAt } from './fields.js';

/** v1beta1 keeps the conditions that know of readiness gates beside its older ones. */
export function conditionOf(machine: Machine, type: string) {
  const path = versionOf(machine) === 'v1beta2' ? 'status.conditions' : 'status.v1beta2.conditions';
  return (listAt(machine, path) as (Condition & { observedGeneration?: number })[]).find((one) => one.type === type);
}

/** Before v1.9 Cluster API had neither these conditions nor readiness gates, and went by the Node alone. */
export function meets(machine: Machine, type: 'Ready' | 'Available'): boolean {
  const condition = conditionOf(machine, type);
  if (!condition) return versionOf(machine) === 'v1beta1' && listAt(machine, 'spec.readinessGates').length === 0;
  const { generation = 0 } = machine.metadata;
  return condition.status === 'True' && (condition.observedGeneration ?? generation) >= generation;
}

export const minReadyMs = (deployment: MachineGroup) =>
  Number(valueAt(deployment, fieldsOf(deployment).minReadySeconds) ?? 0) * 1000;

/** For a Ready Node. Until v1.11 the condition Available leaves `minReadySeconds` out, so that is measured here too. */
export function isAvailable(
  machine: Machine,
  node: Node,
  { deployment, now }: { deployment: MachineGroup; now: number },
) {
  const readyForMs = now - (Date.parse(readyCondition(node)?.lastTransitionTime ?? '') || 0);
  const leastMs = minReadyMs(deployment);
  return meets(machine, 'Available') && (leastMs === 0 || readyForMs >= leastMs);
}
