import type { Cluster } from '../../clients/cluster/cluster.js';
import { Nodes } from '../../clients/kube/resources.js';
import type { HostRecord } from '../../model/api/host.js';
import { isJoining } from '../../model/kubernetes/node.js';
import { readyCondition, type Node } from '../../model/kubernetes/objects.js';
import { isUpToDate } from '../../model/reconcile/host-state.js';
import { isSharedOutage } from '../../model/verification/probation.js';

/** Reports whether the nodes that the change has not reached, Linux ones included, share this node's outage. */
export async function sharesOutage(cluster: Cluster, host: HostRecord, node: Node): Promise<boolean> {
  const [{ hosts, desired }, all] = await Promise.all([cluster.snapshot('cached'), cluster.kube.of(Nodes).list()]);
  const without = (nodes: Node[], isLeftOut: (one: HostRecord) => boolean) => {
    const names = new Set(hosts.filter(isLeftOut).map(({ status }) => status.nodeName));
    return nodes.filter((other) => !names.has(other.metadata.name) && !isJoining(other));
  };
  const idle = without(all, (one) => one.name === host.name || !!one.status.operation);
  const unchanged = without(idle, (one) => !!desired && isUpToDate(one, desired));
  // The last node is compared with the changed ones, which can still show that every kubelet lost the API server.
  const isLast = unchanged.length === 0 && readyCondition(node)?.status !== 'False';
  return isSharedOutage(node, isLast ? idle : unchanged, Date.now());
}
