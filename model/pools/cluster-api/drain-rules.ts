// Cluster API's drain rules: pre-drain hooks, exclude-node-draining, the drain label and MachineDrainRules.

import type { DrainRule } from '../../drain/eviction.js';
import { selects, type KubeObject, type LabelSelector } from '../../kubernetes/objects.js';
import { hasFinished } from '../../kubernetes/pods.js';
import type { Member } from '../pool.js';
import { CAPI_GROUP, type CapiMachine } from './objects.js';

const DRAIN_LABEL = `${CAPI_GROUP}/drain`;
const NO_DRAIN_ANNOTATION = `machine.${CAPI_GROUP}/exclude-node-draining`;
const HOOK_PREFIX = `pre-drain.delete.hook.machine.${CAPI_GROUP}`;
/** Casement's hook holds back Cluster API's drain, which ignores disruption budgets after `nodeDrainTimeout`. */
export const OWN_HOOK = `${HOOK_PREFIX}/casement`;

export interface MachineDrainRule extends KubeObject {
  spec: {
    drain: ReturnType<DrainRule>;
    machines?: { selector?: LabelSelector; clusterSelector?: LabelSelector }[];
    pods?: { selector?: LabelSelector; namespaceSelector?: LabelSelector }[];
  };
}

export const hasOwnHook = ({ machine }: Member) => machine.metadata.annotations?.[OWN_HOOK] !== undefined;

/** The owner of a pre-drain hook acts only after the Machine is deleted, and no pod may be evicted until it is done. */
export function whenToDrain({ machine, node }: Member): 'never' | 'afterHooks' | 'now' {
  const keys = Object.keys(machine.metadata.annotations ?? {});
  if (!node || keys.includes(NO_DRAIN_ANNOTATION)) return 'never';
  return keys.some((key) => key.startsWith(HOOK_PREFIX) && key !== OWN_HOOK) ? 'afterHooks' : 'now';
}

/** Says whether the Machine is being deleted and waits only for Casement to drain its node. */
export const awaitsOwnDrain = (member: Member) =>
  member.isDeleting && hasOwnHook(member) && whenToDrain(member) !== 'afterHooks';

const matches = (selector: LabelSelector | undefined, object: KubeObject | undefined) =>
  selects(selector ?? {}, object?.metadata.labels ?? {});

/** Says whether any selector matches. An empty list selects everything. */
const matchesAny = <T>(selectors: T[] | undefined, test: (selector: T) => boolean) =>
  !selectors?.length || selectors.some(test);

/** Returns the rules that apply to the Machine, in the order in which Cluster API tries them. */
export const rulesForMachine = (rules: MachineDrainRule[], machine: CapiMachine, cluster?: KubeObject) =>
  rules
    .filter(({ spec }) =>
      matchesAny(spec.machines, (one) => matches(one.selector, machine) && matches(one.clusterSelector, cluster)),
    )
    .sort((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1));

/** Returns a function that says how to drain a pod. The pod's label wins, and then the first rule that matches. */
export function buildDrainRule(rules: MachineDrainRule[], namespaces: KubeObject[]): DrainRule {
  const declared: DrainRule = (pod) => {
    const label = pod.metadata.labels?.[DRAIN_LABEL]?.toLowerCase();
    if (label === 'skip') return { behavior: 'Skip' };
    if (label?.replace('-', '') === 'waitcompleted') return { behavior: 'WaitCompleted' };
    const namespace = namespaces.find(({ metadata }) => metadata.name === pod.metadata.namespace);
    const rule = rules.find(({ spec }) =>
      matchesAny(spec.pods, (one) => matches(one.selector, pod) && matches(one.namespaceSelector, namespace)),
    );
    return rule?.spec.drain ?? { behavior: 'Drain' };
  };
  // Evict a pod that has completed, because Cluster API would otherwise wait until it is gone.
  return (pod) => {
    const drain = declared(pod);
    return drain.behavior === 'WaitCompleted' && hasFinished(pod) ? { behavior: 'Drain' } : drain;
  };
}
