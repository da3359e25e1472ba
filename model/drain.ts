import type { DrainPolicy } from './drain-policy.js';
import { qualifiedName, type LabelSelector, type Pod, type PodDisruptionBudget } from './kube-objects.js';
import { listSome } from './text.js';

const MIRROR_ANNOTATION = 'kubernetes.io/config.mirror';

/** What the owner of a Machine says of a pod, as Cluster API's drain rules do. A lower order goes first; the default is 0. */
export type DrainRule = (pod: Pod) => { behavior: 'Drain' | 'Skip' | 'WaitCompleted'; order?: number };

/** `skip`: stays on the node. `wait`: is on its way out. `complete`: ends by itself. `refuse`: nothing would recreate it. */
export type PodVerdict = 'skip' | 'evict' | 'wait' | 'complete' | 'refuse';

export function controllerOf(pod: Pod) {
  return pod.metadata.ownerReferences?.find((owner) => owner.controller);
}

const hasFinished = (pod: Pod) => ['Succeeded', 'Failed'].includes(pod.status?.phase ?? '');

export function classifyPod(
  pod: Pod,
  policy: DrainPolicy,
  node: { ready: boolean; now: number; rule?: DrainRule },
): PodVerdict {
  const { annotations, deletionTimestamp } = pod.metadata;
  const controller = controllerOf(pod);
  if (controller?.kind === 'DaemonSet' || annotations?.[MIRROR_ANNOTATION] !== undefined) return 'skip';
  const [finished, behavior] = [hasFinished(pod), node.rule?.(pod).behavior];
  if (behavior === 'Skip') return 'skip';
  if (deletionTimestamp) return hasEnded(deletionTimestamp, node) || finished ? 'skip' : 'wait';
  if (behavior === 'WaitCompleted') return finished ? 'skip' : 'complete';
  return controller || finished || policy.evictUnmanaged ? 'evict' : 'refuse';
}

/** The pods whose turn it is: those of the lowest order. */
export function firstInOrder(pods: Pod[], rule?: DrainRule): Pod[] {
  const orderOf = (pod: Pod) => rule?.(pod).order ?? 0;
  const lowest = Math.min(...pods.map(orderOf));
  return pods.filter((pod) => orderOf(pod) === lowest);
}

/** A dead node never confirms that a pod has gone, so there the wait ends with the pod's grace period. */
function hasEnded(deletionTimestamp: string, node: { ready: boolean; now: number }): boolean {
  return !node.ready && Date.parse(deletionTimestamp) <= node.now;
}

function selects({ matchLabels = {}, matchExpressions = [] }: LabelSelector, labels: Record<string, string>): boolean {
  return (
    Object.entries(matchLabels).every(([key, value]) => labels[key] === value) &&
    matchExpressions.every(({ key, operator, values }) => {
      const value = labels[key];
      const matches = value !== undefined && (operator.includes('Exist') || (values ?? []).includes(value));
      return matches === (operator === 'In' || operator === 'Exists');
    })
  );
}

export function budgetsOf(pod: Pod, budgets: PodDisruptionBudget[]): string[] {
  const { namespace, labels = {} } = pod.metadata;
  return budgets
    .filter(
      ({ metadata, spec }) => metadata.namespace === namespace && spec?.selector && selects(spec.selector, labels),
    )
    .map(qualifiedName)
    .sort();
}

export function budgetCause(budgets: string[]): string {
  if (budgets.length > 1) return `covered by more than one budget (${budgets.join(', ')}), which Kubernetes refuses`;
  return `budget ${budgets[0] ?? '(unknown)'} allows no disruption now`;
}

export const UNMANAGED_CAUSE = 'no controller would recreate it (evictUnmanaged overrides this)';

export const COMPLETING_CAUSE = 'its drain rule says to wait until it completes';

export interface Holdout {
  pod: string;
  /** Unset for a pod that is merely shutting down. */
  cause?: string;
}

export interface DrainReport {
  state: 'drained' | 'draining' | 'blocked';
  message: string;
}

export function reportDrain(holdouts: Holdout[]): DrainReport {
  if (holdouts.length === 0) return { state: 'drained', message: 'Drained' };
  const causes = [...new Set(holdouts.flatMap(({ cause }) => cause ?? []))].sort();
  const podsWith = (wanted?: string) =>
    listSome(holdouts.filter(({ cause }) => cause === wanted).map(({ pod }) => pod));
  if (causes.length === 0) return { state: 'draining', message: `Waiting for ${podsWith()} to shut down` };
  const groups = causes.slice(0, 5).map((cause) => `${podsWith(cause)}: ${cause}`);
  return { state: 'blocked', message: `Cannot evict ${groups.join('; ')}` };
}
