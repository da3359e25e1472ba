import { noNodeError, type HostRecord } from '../../model/api/host.js';
import { belongsTo, CORDON_MANAGER, OS_LABEL, type NodePatch } from '../../model/kubernetes/node.js';
import type { Node, Pod } from '../../model/kubernetes/objects.js';
import type { Collection, Kube } from '../kube/client.js';
import { retryingConflicts, tolerating } from '../kube/errors.js';
import { InformerCache, type ReadMode } from '../kube/informer-cache.js';
import { Nodes, Pods } from '../kube/resources.js';

export const WINDOWS_NODES = { labelSelector: `${OS_LABEL}=windows` };

export const named = (name: string) => ({ fieldSelector: `metadata.name=${name}` });
export const podsOn = (nodeName: string) => ({ fieldSelector: `spec.nodeName=${nodeName}` });

/** Returns the patch for a Node as it is now, or nothing if it needs none. */
export type PatchForNode = (node: Node) => NodePatch | undefined;

/**
 * Reads a Node and patches it, and starts over if it has changed in between. That matters because a patch replaces the
 * whole list of taints, and a cordon's owner depends on what was read. Returns the Node afterwards, if it still exists.
 */
export function patchNode(nodes: Collection<Node>, read: () => Promise<Node | undefined>, patchFor: PatchForNode) {
  return retryingConflicts(async () => {
    const node = await read();
    const patch = node && patchFor(node);
    if (!patch) return node;
    const metadata = { ...patch.metadata, resourceVersion: node.metadata.resourceVersion };
    const manager = patch.spec?.unschedulable ? CORDON_MANAGER : undefined;
    return tolerating([404], nodes.patch(node.metadata.name, { ...patch, metadata }, undefined, manager));
  });
}

/** Reads and writes the hosts' Nodes. A Node with a host's name that belongs to another machine counts as absent. */
export class HostNodes {
  readonly objects: InformerCache<Node>;

  constructor(private readonly kube: Kube) {
    this.objects = new InformerCache(kube, Nodes, WINDOWS_NODES);
  }

  /** Lists the Windows Nodes, including any Node of these hosts that has lost its OS label. */
  async list(read: ReadMode = 'live', hosts: HostRecord[] = []): Promise<Node[]> {
    const listed = await this.objects.read(read);
    const names = new Set(listed.map(({ metadata }) => metadata.name));
    const missing = hosts.filter(({ status }) => status.target && status.nodeName && !names.has(status.nodeName));
    const found = (await Promise.all(missing.map((host) => this.of(host)))).filter((node) => node !== undefined);
    return found.length > 0 ? [...listed, ...found] : listed;
  }

  async of(host: HostRecord): Promise<Node | undefined> {
    const node = host.status.nodeName ? await this.objects.get(host.status.nodeName) : undefined;
    return node && belongsTo(node, host) ? node : undefined;
  }

  /** Like `of`, but throws if the host has no Node. */
  async require(host: HostRecord): Promise<Node> {
    const node = await this.of(host);
    if (!node) throw noNodeError(host);
    return node;
  }

  change(host: HostRecord, patchFor: PatchForNode): Promise<Node | undefined> {
    return patchNode(this.objects, () => this.of(host), patchFor);
  }

  async delete(host: HostRecord): Promise<void> {
    const node = await this.of(host);
    if (node) await this.objects.delete(node.metadata.name, { preconditions: { uid: node.metadata.uid } });
  }

  pods(node: Node): Promise<Pod[]> {
    return this.kube.of(Pods).list(podsOn(node.metadata.name));
  }
}
