// What a drain does with each pod, and what it says about those that stay.

import type { DrainTerms } from '../api/drain-policy.js';
import { isReady, qualifiedName, type Pod, type PodDisruptionBudget } from '../kubernetes/objects.js';
import { controllerOf, hasEmptyDir, hasFinished, ignoresCordon, isMirror, isPinned } from '../kubernetes/pods.js';
import { listSome } from '../util/text.js';
import { foreseenObjection, type Objection } from './budgets.js';

/** A kubelet needs a moment after the grace period to kill a pod and to say so. */
export const STUCK_AFTER_MS = 10_000;

/** What the owner of a Machine says of a pod, as Cluster API's drain rules do. A lower order goes first; the default is 0. */
export type DrainRule = (pod: Pod) => { behavior: 'Drain' | 'Skip' | 'WaitCompleted'; order?: number };

/** A node as one pass of a drain finds it. */
export interface DrainView {
  pods: Pod[];
  /** The UIDs of the cluster's DaemonSets. */
  daemonSets: string[];
  ready: boolean;
  now: number;
  policy: DrainTerms;
  rule?: DrainRule;
}

const overriddenBy = (flag: string, field: string) => `(${flag}, or ${field}, overrides this)`;

/** Why a pod that has to go is not evicted. */
const OBJECTIONS = {
  unmanaged: {
    cause: `no controller would recreate it ${overriddenBy('--evict-unmanaged', 'drain.evictUnmanaged')}`,
    isLasting: true,
  },
  emptyDir: {
    cause: `the data in its emptyDir would be lost ${overriddenBy('--delete-emptydir-data', 'deleteEmptydirData')}`,
    isLasting: true,
  },
  pinned: {
    cause:
      'its controller puts it back on the cordoned node, by nodeName or by tolerating the cordon ' +
      overriddenBy('--ignore-pinned', 'drain.ignorePinned'),
    isLasting: true,
  },
  stuck: {
    cause: `still Terminating after its grace period ${overriddenBy('--ignore-terminating', 'drain.ignoreTerminating')}`,
    isLasting: true,
  },
  completing: { cause: 'its drain rule says to wait until it completes', isLasting: false },
} satisfies Record<string, Objection>;

/** `skip`: stays on the node. `wait`: is on its way out. */
export type PodVerdict = 'skip' | 'evict' | 'wait' | keyof typeof OBJECTIONS;

/** On a node that is being mended, a pod that is not ready serves nobody, and must not keep the remedy away. */
export const isCasualty = (pod: Pod, policy: DrainTerms) => !!policy.isMending && !isReady(pod);

/** Another API group's DaemonSet cannot be looked up, and is taken to exist. */
function isOrphan(pod: Pod, { daemonSets }: DrainView): boolean {
  const owner = controllerOf(pod);
  return owner?.kind === 'DaemonSet' && owner.apiVersion.startsWith('apps/') && !daemonSets.includes(owner.uid);
}

function classifyTerminating(pod: Pod, deadline: number, { ready, now, policy }: DrainView): PodVerdict {
  // A dead node never confirms that a pod has gone, so there the wait ends with the pod's grace period.
  if (hasFinished(pod) || (!ready && deadline <= now)) return 'skip';
  if (now < deadline + STUCK_AFTER_MS) return 'wait';
  return policy.ignoreTerminating || policy.isMending ? 'skip' : 'stuck';
}

function classifyRunning(pod: Pod, view: DrainView): PodVerdict {
  const { policy, rule } = view;
  if (rule?.(pod).behavior === 'WaitCompleted') return 'completing';
  if (isPinned(pod)) return policy.ignorePinned ? 'skip' : 'pinned';
  if ((!controllerOf(pod) || isOrphan(pod, view)) && !policy.evictUnmanaged) return 'unmanaged';
  return policy.keepsEmptyDirs && hasEmptyDir(pod) ? 'emptyDir' : 'evict';
}

const belongsToNode = (pod: Pod, view: DrainView) =>
  isMirror(pod) || (controllerOf(pod)?.kind === 'DaemonSet' && !isOrphan(pod, view));

export function classifyPod(pod: Pod, view: DrainView): PodVerdict {
  const [{ deletionTimestamp }, behavior] = [pod.metadata, view.rule?.(pod).behavior];
  if (belongsToNode(pod, view) || behavior === 'Skip') return 'skip';
  if (deletionTimestamp) return classifyTerminating(pod, Date.parse(deletionTimestamp), view);
  if (hasFinished(pod)) return behavior === 'WaitCompleted' ? 'skip' : 'evict';
  const verdict = classifyRunning(pod, view);
  return verdict !== 'evict' && isCasualty(pod, view.policy) ? 'skip' : verdict;
}

/** It would only come back if it were evicted, and it may stay when it has. */
const mayComeBack = (pod: Pod, { policy }: DrainView) =>
  ignoresCordon(pod) && (!!policy.ignorePinned || isCasualty(pod, policy));

export interface Holdout extends Partial<Objection> {
  pod: string;
}

/** One with no cause is merely shutting down. */
export function holdoutOf(pod: Pod, verdict: PodVerdict): Holdout {
  const hasNoCause = verdict === 'skip' || verdict === 'evict' || verdict === 'wait';
  return { pod: qualifiedName(pod), ...(!hasNoCause && OBJECTIONS[verdict]) };
}

export interface Pass {
  /** The pods to evict or wait for now. Unless all of them may go, it has only those that may not. */
  due: { pod: Pod; verdict: PodVerdict }[];
  /** The pods that this drain has taken on, and a controller once for each round of its pods that ignore the cordon. */
  uids: string[];
}

/** The scheduler may have had no better node the first time that a replacement landed. */
const MOST_ROUNDS = 2;

/** The UIDs of the pods that are new to the drain, and once that of each of their controllers. */
function newUids(pods: Pod[], known: string[]): string[] {
  const fresh = pods.filter(({ metadata }) => !known.includes(metadata.uid ?? ''));
  const controllers = new Set(fresh.filter(ignoresCordon).flatMap((pod) => controllerOf(pod)?.uid ?? []));
  return [...fresh.flatMap(({ metadata }) => metadata.uid ?? []), ...controllers];
}

/**
 * Plans one pass of a drain, whose earlier passes gave the `known` UIDs. A pod that lands late is evicted like any
 * other, until its controller has shown that it puts each replacement on the cordoned node.
 */
export function planPass(view: DrainView, known: string[] = []): Pass {
  const roundsOf = (pod: Pod) => known.filter((uid) => uid === controllerOf(pod)?.uid).length;
  const hasComeBack = (pod: Pod) =>
    !known.includes(pod.metadata.uid ?? '') && ignoresCordon(pod) && roundsOf(pod) >= MOST_ROUNDS;
  const verdictOf = (pod: Pod): PodVerdict => {
    const verdict = classifyPod(pod, view);
    if (verdict !== 'evict' || !hasComeBack(pod)) return verdict;
    return hasFinished(pod) || mayComeBack(pod, view) ? 'skip' : 'pinned';
  };
  const leaving = view.pods.map((pod) => ({ pod, verdict: verdictOf(pod) })).filter((one) => one.verdict !== 'skip');
  const refused = leaving.filter(({ verdict }) => ['unmanaged', 'emptyDir', 'pinned'].includes(verdict));
  const orderOf = ({ pod }: { pod: Pod }) => view.rule?.(pod).order ?? 0;
  const lowest = Math.min(...leaving.map(orderOf));
  const taken = leaving.filter(({ verdict }) => verdict === 'evict').map(({ pod }) => pod);
  return {
    due: refused.length > 0 ? refused : leaving.filter((one) => orderOf(one) === lowest),
    uids: [...known, ...newUids(taken, known)],
  };
}

/** The pods under which no service may be stopped. */
export function podsInTheWay(view: DrainView): Pod[] {
  return view.pods.filter((pod) => {
    const verdict = classifyPod(pod, view);
    return verdict === 'evict' ? !hasFinished(pod) && !mayComeBack(pod, view) : verdict !== 'skip';
  });
}

/** The pods that would hold up a drain that began now. It evicts nothing. */
export function foreseenHoldouts(view: DrainView, budgets: PodDisruptionBudget[]): Holdout[] {
  return view.pods
    .map((pod) => {
      const verdict = classifyPod(pod, view);
      const obeysBudget = verdict === 'evict' && !view.policy.ignoreBudgets && !isCasualty(pod, view.policy);
      return { ...holdoutOf(pod, verdict), ...(obeysBudget && foreseenObjection(pod, budgets)) };
    })
    .filter(({ cause }) => cause);
}

export interface DrainReport {
  state: 'drained' | 'draining' | 'blocked';
  message: string;
  /** It is blocked by something that waiting will not cure. */
  isLasting?: boolean;
}

export function reportDrain(holdouts: Holdout[]): DrainReport {
  if (holdouts.length === 0) return { state: 'drained', message: 'Drained' };
  const causes = [...new Set(holdouts.flatMap(({ cause }) => cause ?? []))].sort();
  const podsWith = (wanted?: string) =>
    listSome(holdouts.filter(({ cause }) => cause === wanted).map(({ pod }) => pod));
  if (causes.length === 0) return { state: 'draining', message: `Waiting for ${podsWith()} to shut down` };
  const groups = causes.slice(0, 5).map((cause) => `${podsWith(cause)}: ${cause}`);
  const isLasting = holdouts.some((holdout) => holdout.isLasting);
  return { state: 'blocked', message: `Cannot evict ${groups.join('; ')}`, isLasting };
}
