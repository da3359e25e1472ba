// Judges a rollout by the API server's own record of Nodes and pods, whatever the engine says about itself.

import type { Kube } from '../../clients/kube/client.js';
import { Nodes, Pods } from '../../clients/kube/resources.js';
import { isReady, type Node, type Pod } from '../../model/kubernetes/objects.js';
import { poolKinds, UNINITIALIZED_TAINT, type ApiVersion } from '../pools/kinds.js';
import type { MachineDeployment } from '../pools/objects.js';
import { Vacancies } from '../pools/vacancies.js';
import { follow } from './follow.js';

/** A Node that has one of these taints is still joining, even if it is not cordoned yet. */
const JOINING_TAINTS = ['casement.dev/joining', UNINITIALIZED_TAINT.key];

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
  return isInService(node) && !node.spec?.taints?.some(({ key }) => JOINING_TAINTS.includes(key));
}

/**
 * A node counts from when it first serves until it is deleted, and is out while cordoned or not Ready. A pool's node
 * stays out after its deletion, until another serves in its place or its deployment wants fewer.
 */
export class NodeTally {
  worst: string[] = [];
  readonly outages: string[] = [];
  private readonly served = new Set<string | undefined>();
  private readonly vacancies = new Vacancies();
  private counted: Node[] = [];
  private out: string[] = [];

  observe(nodes: Node[]): void {
    for (const node of nodes.filter(isServing)) this.served.add(node.metadata.uid);
    this.counted = nodes.filter((node) => this.served.has(node.metadata.uid));
    this.recount();
  }

  observePools(deployments: MachineDeployment[]): void {
    this.vacancies.want(deployments);
    this.recount();
  }

  private recount(): void {
    const down = this.counted.filter((node) => !isInService(node)).map((node) => node.metadata.name);
    const out = [...down, ...this.vacancies.among(this.counted)];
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

interface Judged {
  kube: Kube;
  management?: Kube;
  info?: { pools?: { apiVersion: ApiVersion } };
}

/** Resolves once it is watching. */
export async function startJudge(
  { kube, management = kube, info }: Judged,
  { maxUnavailable = 1, budget }: { maxUnavailable?: number; budget?: Budget } = {},
): Promise<Judge> {
  const nodes = new NodeTally();
  const pods = new PodTally(budget?.minAvailable ?? 0);
  const followers = [await follow(kube.of(Nodes), {}, nodes)];
  if (info?.pools) {
    const deployments = management.of(poolKinds(info.pools.apiVersion).deployments);
    followers.push(await follow(deployments, {}, { observe: (all) => nodes.observePools(all) }));
  }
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
