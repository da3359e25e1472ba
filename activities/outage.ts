import type { Cluster } from '../clients/cluster/cluster.js';
import { Nodes } from '../clients/kube/resources.js';
import type { HostRecord } from '../model/host.js';
import type { Node } from '../model/kube-objects.js';
import { isJoining } from '../model/node.js';
import { isSharedOutage } from '../model/probation.js';
import { isUpToDate } from '../model/situation.js';

/** Whether the nodes that the change has not reached, Linux ones included, have had the same trouble as this one. */
export async function sharesOutage(cluster: Cluster, host: HostRecord, node: Node): Promise<boolean> {
  const [{ hosts, goal }, all] = await Promise.all([cluster.view('recent'), cluster.kube.of(Nodes).list()]);
  const isChanged = (one: HostRecord) =>
    one.name === host.name || !!one.status.operation || (!!goal && isUpToDate(one, goal));
  const changed = new Set(hosts.filter(isChanged).map(({ status }) => status.nodeName));
  return isSharedOutage(
    node,
    all.filter((other) => !changed.has(other.metadata.name) && !isJoining(other)),
  );
}
