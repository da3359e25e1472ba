// Judges a rollout by the API server's own record of Nodes and pods, whatever the engine says about itself.

import type { Kube } from '../clients/kube/client.js';
import { Nodes, Pods } from '../clients/kube/resources.js';
import { isReady, type Node, type Pod } from '../model/kube-objects.js';
import { follow } from './follow.js';

export { follow };

/** A Node that has this taint is still joining, even if it is not cordoned yet. */
const JOINING_TAINT = 'casement.dev/joining';

export interface Budget {
  namespace: string;
  labelSelector: string;
  minAvailable: number;
}

export interface Verdict {
  /** The most serving nodes that were out at once. */
  mostOut: number;
  /** Each serving node that went out, in order, as often as it did. */
  outages: string[];
  /** The fewest ready pods since the budget was first met; unset if it never was, or if there is none. */
  fewestReady: number | undefined;
  /** What was broken; empty if all held. */
  breaches: string[];
}

export interface Judge {
  verdict(): Verdict;
  stop(): Promise<void>;
}

export const isInService = (node: Node) => isReady(node) && !node.spec?.unschedulable;

export function isServing(node: Node): boolean {
  return isInService(node) && !node.spec?.taints?.some(({ key }) => key === JOINING_TAINT);
}

/** A node counts from when it first serves until it is deleted, and is out while cordoned or not Ready. */
export class NodeTally {
  worst: string[] = [];
  readonly outages: string[] = [];
  private readonly served = new Set<string | undefined>();
  private out: string[] = [];

  observe(nodes: Node[]): void {
    for (const node of nodes.filter(isServing)) this.served.add(node.metadata.uid);
    const counted = nodes.filter((node) => this.served.has(node.metadata.uid));
    const out = counted.filter((node) => !isInService(node)).map((node) => node.metadata.name);
    this.outages.push(...out.filter((name) => !this.out.includes(name)));
    this.out = out;
    if (out.length > this.worst.length) this.worst = out;
  }
}

export class PodTally {
  fewest: number | undefined;

  constructor(private readonly minAvailable: number) {}

  observe(pods: Pod[]): void {
    const ready = pods.filter((pod) => isReady(pod) && !pod.metadata.deletionTimestamp).length;
    if (this.fewest !== undefined || ready >= this.minAvailable) this.fewest = Math.min(this.fewest ?? ready, ready);
  }
}

/** Resolves once it is watching. */
export async function startJudge(
  { kube }: { kube: Kube },
  { maxUnavailable = 1, budget }: { maxUnavailable?: number; budget?: Budget } = {},
): Promise<Judge> {
  const nodes = new NodeTally();
  const pods = new PodTally(budget?.minAvailable ?? 0);
  const followers = [await follow(kube.of(Nodes), {}, nodes)];
  if (budget) followers.push(await follow(kube.of(Pods, budget.namespace), budget, pods));
  return {
    verdict() {
      const { worst, outages } = nodes;
      const breaches = [
        worst.length > maxUnavailable && `${worst.join(', ')} were out at once; the limit is ${maxUnavailable}`,
        budget && budgetBreach(budget, pods.fewest),
        followers.some((follower) => follower.hadGap()) && 'the watch was interrupted, so something may be unseen',
      ].filter((breach) => typeof breach === 'string');
      return { mostOut: worst.length, outages: [...outages], fewestReady: pods.fewest, breaches };
    },
    async stop() {
      await Promise.all(followers.map((follower) => follower.stop()));
    },
  };
}

function budgetBreach({ minAvailable }: Budget, fewest: number | undefined): string | undefined {
  if (fewest === undefined) return `the workload never had the ${minAvailable} ready pods that its budget asks for`;
  return fewest < minAvailable ? `only ${fewest} pods were ready; the budget asks for ${minAvailable}` : undefined;
}
