import type { Node } from '../../model/kubernetes/objects.js';
import { NODE_NAMESPACE, NODE_OWNER } from './kinds.js';
import type { MachineDeployment } from './objects.js';

/** Finds a Node's pool. A MachineSet's name is that of its deployment with a random suffix. */
function nodePool({ metadata: { annotations = {} } }: Node): string | undefined {
  const set = annotations[NODE_OWNER];
  return set && `${annotations[NODE_NAMESPACE] ?? ''}/${set.replace(/-[^-]+$/, '')}`;
}

/** The pools' nodes that have been deleted, and whose deployment still lacks a node in their place. */
export class Vacancies {
  private wanted = new Map<string, number>();
  private members: Node[] = [];
  private readonly vacant = new Map<string, string[]>();

  want(deployments: MachineDeployment[]): void {
    this.wanted = new Map(
      deployments.map(({ metadata, spec }) => [`${metadata.namespace ?? ''}/${metadata.name}`, spec.replicas]),
    );
  }

  /** Returns the names of the missing nodes, given the existing Nodes that have ever been in service. */
  among(nodes: Node[]): string[] {
    const lacking = (list: Node[]) => (node: Node) => !list.some(({ metadata }) => metadata.uid === node.metadata.uid);
    const [gone, come] = [this.members.filter(lacking(nodes)), nodes.filter(lacking(this.members))];
    this.members = nodes.filter(nodePool);
    return [...this.wanted].flatMap(([pool, replicas]) => {
      const of = (list: Node[]) => list.filter((node) => nodePool(node) === pool).map(({ metadata }) => metadata.name);
      const unfilled = [...(this.vacant.get(pool) ?? []), ...of(gone)].slice(of(come).length);
      const vacant = unfilled.slice(0, Math.max(0, replicas - of(nodes).length));
      this.vacant.set(pool, vacant);
      return vacant;
    });
  }
}
