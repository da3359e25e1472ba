// Predicts whether disruption budgets allow a pod's eviction, by the rules of the Eviction API.

import { isReady, qualifiedName, selects, type Pod, type PodDisruptionBudget } from '../kubernetes/objects.js';

export function findBudgets(pod: Pod, budgets: PodDisruptionBudget[]): PodDisruptionBudget[] {
  const { namespace, labels = {} } = pod.metadata;
  return budgets.filter(
    ({ metadata, spec }) => metadata.namespace === namespace && spec?.selector && selects(spec.selector, labels),
  );
}

/** Why a pod stays on its node. */
export interface EvictionBlocker {
  cause: string;
  /** Waiting will not help, and someone has to change something. */
  isLasting: boolean;
}

/** Says why a budget will never allow a disruption, if so. A status that is out of date is ignored. */
function whyNever({ metadata, status = {} }: PodDisruptionBudget): string | undefined {
  const { expectedPods = 0, desiredHealthy = 0, conditions = [], observedGeneration } = status;
  if (conditions.some(({ reason }) => reason === 'SyncFailed')) return 'since Kubernetes cannot count its pods';
  const needsAll = observedGeneration === metadata.generation && expectedPods > 0 && desiredHealthy >= expectedPods;
  return needsAll ? 'even with all of its pods healthy' : undefined;
}

/** Says why these budgets, which are all that cover a pod, refuse its eviction. */
export function describeBudgetBlocker(covering: PodDisruptionBudget[]): EvictionBlocker {
  const names = covering.map(qualifiedName).sort();
  if (names.length > 1) {
    const cause = `covered by more than one budget (${names.join(', ')}), which Kubernetes refuses`;
    return { cause, isLasting: true };
  }
  const [budget] = covering;
  const never = budget && whyNever(budget);
  const cause = `budget ${names[0] ?? '(unknown)'} allows no disruption${never ? `, ${never}` : ' now'}`;
  return { cause, isLasting: never !== undefined };
}

function refuses({ spec, status = {} }: PodDisruptionBudget, pod: Pod): boolean {
  const { disruptionsAllowed = 0, currentHealthy = 0, desiredHealthy = 0 } = status;
  const isIntact = desiredHealthy > 0 && currentHealthy >= desiredHealthy;
  const goesAnyway = !isReady(pod) && (spec?.unhealthyPodEvictionPolicy === 'AlwaysAllow' || isIntact);
  return disruptionsAllowed === 0 && !goesAnyway;
}

/** Returns why the pod's eviction would be refused now, or `undefined` if it would be allowed. */
export function predictBudgetBlocker(pod: Pod, budgets: PodDisruptionBudget[]): EvictionBlocker | undefined {
  if (pod.status?.phase !== 'Running' || pod.metadata.deletionTimestamp) return undefined;
  const covering = findBudgets(pod, budgets);
  const isRefused = covering.length > 1 || covering.some((budget) => refuses(budget, pod));
  return isRefused ? describeBudgetBlocker(covering) : undefined;
}
