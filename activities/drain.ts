import { podsOn } from '../clients/cluster/nodes.js';
import { changesOf, lookUntil } from '../clients/kube/changes.js';
import type { Kube } from '../clients/kube/client.js';
import { hasCode, type KubeError } from '../clients/kube/errors.js';
import { PodDisruptionBudgets, Pods } from '../clients/kube/resources.js';
import {
  budgetCause,
  budgetsOf,
  classifyPod,
  COMPLETING_CAUSE,
  firstInOrder,
  reportDrain,
  UNMANAGED_CAUSE,
  type DrainRule,
  type Holdout,
} from '../model/drain.js';
import { milliseconds } from '../model/duration.js';
import { settingsAreDue } from '../model/first-host.js';
import { drainPolicy, type DrainPolicy } from '../model/drain-policy.js';
import { isReady, qualifiedName, type Node, type Pod } from '../model/kube-objects.js';
import { cordonPatch } from '../model/node.js';
import { pollMs, sliceMs } from '../model/pacing.js';
import type { Notice, Permit } from '../model/progress.js';
import type { Engine } from './engine.js';
import { assertPermitted } from './slots.js';
import { cancellation, claimed } from './wrap.js';

const RETRY_EVICTION_MS = 1000;

const hasCause = ({ status }: KubeError, wanted: string) =>
  status.details?.causes?.some(({ reason }) => reason === wanted);

/** The budgets that stand behind a refusal: one that allows nothing now, or several, which is an error of its own. */
async function refusingBudgets(kube: Kube, pod: Pod, error: KubeError): Promise<string[] | undefined> {
  if (!hasCode(error, 429, 500)) return undefined;
  const budgets = budgetsOf(pod, await kube.of(PodDisruptionBudgets, pod.metadata.namespace).list());
  return budgets.length > 1 || hasCause(error, 'DisruptionBudget') ? budgets : undefined;
}

/** Gives why the pod stays, or `undefined` once it is on its way out. */
async function evict(kube: Kube, pod: Pod, policy: DrainPolicy): Promise<string | undefined> {
  const { name, namespace, uid } = pod.metadata;
  const pods = kube.of(Pods, namespace);
  const gracePeriodSeconds = policy.gracePeriod && Math.ceil(milliseconds(policy.gracePeriod) / 1000);
  const deleteOptions = { preconditions: { uid }, gracePeriodSeconds };
  try {
    await pods.post(name, 'eviction', { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name }, deleteOptions });
    return undefined;
  } catch (error) {
    if (!hasCode(error, 400, 403, 404, 409, 429, 500)) throw error;
    // It has gone, a namesake has taken its place, or its namespace is taking it along. The next look tells.
    if ([404, 409].includes(error.code) || hasCause(error, 'NamespaceTerminating')) return undefined;
    const budgets = await refusingBudgets(kube, pod, error);
    if (!budgets) return error.status.message ?? `the eviction was refused with ${error.code}`;
    if (!policy.ignoreBudgets) return budgetCause(budgets);
    await pods.delete(name, deleteOptions);
    return undefined;
  }
}

/** Classifies every pod before it evicts any, so that a refusal leaves all of them running. */
async function drainOnce(
  kube: Kube,
  node: Node,
  policy: DrainPolicy,
  { uids, rule }: { uids: string[]; rule?: DrainRule },
): Promise<Holdout[]> {
  const present = await kube.of(Pods).list(podsOn(node.metadata.name));
  const state = { ready: isReady(node), now: Date.now(), rule };
  const verdictOf = (pod: Pod) => classifyPod(pod, policy, state);
  const pods = present.filter((pod) => uids.includes(pod.metadata.uid ?? '') && verdictOf(pod) !== 'skip');
  const unmanaged = pods.filter((pod) => verdictOf(pod) === 'refuse');
  if (unmanaged.length > 0) return unmanaged.map((pod) => ({ pod: qualifiedName(pod), cause: UNMANAGED_CAUSE }));
  const causeOf = (pod: Pod) => {
    if (verdictOf(pod) === 'evict') return evict(kube, pod, policy);
    return verdictOf(pod) === 'complete' ? COMPLETING_CAUSE : undefined;
  };
  return Promise.all(
    firstInOrder(pods, rule).map(async (pod) => ({ pod: qualifiedName(pod), cause: await causeOf(pod) })),
  );
}

export interface Draining {
  nodeName: string;
  /** What the run says now. */
  shown: Notice;
  elapsedMs: number;
  /** The pods that an earlier call found. */
  known?: string[];
  rule?: DrainRule;
  /** Checks the permit and cordons the node. Called for each pass, since both may change in a long drain. */
  prepare: () => Promise<{ node?: Node; policy: DrainPolicy }>;
}

/** Evicts what it can, and returns when the node is empty, when what holds it up changes, or after a while. */
export async function drainAWhile(kube: Kube, { nodeName, shown, elapsedMs, known, rule, prepare }: Draining) {
  const started = Date.now() - elapsedMs;
  // Only the pods that are there at the start: a replacement that ignores the cordon would be evicted for ever.
  const present = known ? [] : await kube.of(Pods).list(podsOn(nodeName));
  const uids = known ?? present.flatMap(({ metadata }) => metadata.uid ?? []);
  const look = async () => {
    const { node, policy } = await prepare();
    const report = reportDrain(node ? await drainOnce(kube, node, policy, { uids, rule }) : []);
    return { ...report, uids, timeout: policy.timeout, overdue: Date.now() - started >= milliseconds(policy.timeout) };
  };
  return lookUntil(look, {
    watching: [changesOf(kube.of(Pods), podsOn(nodeName))],
    signal: cancellation(),
    forMs: sliceMs(elapsedMs),
    everyMs: pollMs(elapsedMs, RETRY_EVICTION_MS),
    // Pods that are shutting down come and go too fast for each change to be worth a report.
    until: ({ state, message, overdue }) =>
      overdue ||
      state === 'drained' ||
      (state === 'blocked' ? message !== shown.message : shown.reason === 'DrainBlocked'),
  });
}

export function drainActivities(engine: Engine) {
  const { cluster } = engine;
  return {
    evictPods: claimed(engine, async (work, permit: Permit, elapsedMs: number, known?: string[]) => {
      const { step, host } = work;
      const prepare = async () => {
        const [fleet] = await Promise.all([cluster.settings.fleet(), assertPermitted(engine, work, permit)]);
        const node = await cluster.nodes.change(host, cordonPatch);
        return { node, policy: drainPolicy(fleet.spec, step.options.drain ?? {}) };
      };
      const nodeName = host.status.nodeName ?? '';
      const report = await drainAWhile(cluster.kube, { nodeName, shown: step, elapsedMs, known, prepare });
      return {
        ...report,
        settingsDue: report.state === 'blocked' && settingsAreDue(step, host, await cluster.view('recent')),
      };
    }),
  };
}
