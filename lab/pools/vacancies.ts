import type { Node } from '../../model/kubernetes/objects.js';
import { NODE_NAMESPACE, NODE_OWNER } from './kinds.js';
import type { MachineDeployment } from './objects.js';

/** A MachineSet's name is its deployment's and a random suffix. */
function poolOf({ metadata: { annotations = {} } }: Node): string | undefined {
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

  /** Takes the existing Nodes that have ever served, and gives the names of the missing ones. */
  among(nodes: Node[]): string[] {
    const lacking = (list: Node[]) => (node: Node) => !list.some(({ metadata }) => metadata.uid === node.metadata.uid);
    const [gone, come] = [this.members.filter(lacking(nodes)), nodes.filter(lacking(this.members))];
    this.members = nodes.filter(poolOf);
    return [...this.wanted].flatMap(([pool, replicas]) => {
      const of = (list: Node[]) => list.filter((node) => poolOf(node) === pool).map(({ metadata }) => metadata.name);
      const unfilled = [...(this.vacant.get(pool) ?? []), ...of(gone)].slice(of(come).length);
      const vacant = unfilled.slice(0, Math.max(0, replicas - of(nodes).length));
      this.vacant.set(pool, vacant);
      return vacant;
    });
  }
}
