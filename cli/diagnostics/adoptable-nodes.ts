import { matchWmcoNode } from '../../activities/openshift/adopt.js';
import type { Cluster } from '../../clients/cluster/cluster.js';
import type { HostRecord } from '../../model/api/host.js';
import { INSTANCES_CONFIG_MAP } from '../../model/contract/names.js';
import type { Node } from '../../model/kubernetes/objects.js';
import { readEncryptedUser, isWmcoNode, findWmcoNode } from '../../model/openshift/wmco.js';
import { wantedRecords } from '../../model/reconcile/records.js';
import { CasementError, hasReason } from '../../model/util/errors.js';
import { eachHost } from './each-host.js';

export interface Adoption {
  node: string;
  address?: string;
  username?: string;
  outcome: 'adoptable' | 'adopted' | 'failed';
  message: string;
}

export function notAdopted(node: string, error: unknown): Adoption {
  if (!(error instanceof CasementError)) throw error;
  return { node, outcome: 'failed', message: error.message };
}

async function describeUnlisted(cluster: Cluster, node: Node): Promise<Adoption> {
  const address = node.status?.addresses?.find(({ type }) => type === 'InternalIP')?.address;
  const username = await cluster.keyring.decryptWmcoUser(readEncryptedUser(node) ?? '');
  const message = `It is neither a Machine nor in ${INSTANCES_CONFIG_MAP}. Add "${address ?? 'ADDRESS'}: username=${username ?? 'NAME'}" there.`;
  return { node: node.metadata.name, address, username, outcome: 'failed', message };
}

/** Finds the nodes that can be adopted. It logs in to each host that WMCO may have built, and changes nothing. */
export async function findAdoptableNodes(cluster: Cluster, only?: string) {
  const snapshot = await cluster.snapshot();
  // Read the configuration even if WMCO still runs, because that is when a dry run is most useful.
  const hosts = wantedRecords({ ...snapshot, desired: await cluster.settings.desiredDespiteWmco() });
  const findNodeName = (host: HostRecord) => findWmcoNode(host, snapshot)?.metadata.name;
  const isSelected = (...names: (string | undefined)[]) =>
    only === undefined || names.includes(only.trim().toLowerCase());
  const wmcoNodes = snapshot.nodes.filter(isWmcoNode);
  const hasUnmatchedNode = wmcoNodes.some((node) => !hosts.some((host) => findNodeName(host) === node.metadata.name));
  const mayBeSelected = (host: HostRecord) =>
    findNodeName(host) ? isSelected(host.name, host.spec.address, findNodeName(host)) : hasUnmatchedNode;
  const inspect = async (host: HostRecord): Promise<Adoption[]> => {
    const { address } = host.spec;
    try {
      const { identity, spec } = await matchWmcoNode(cluster, snapshot, host);
      if (!isSelected(host.name, address, identity.nodeName)) return [];
      const message = `It can be adopted, as ${spec.username} at ${address}`;
      return [{ node: identity.nodeName, address, username: spec.username, outcome: 'adoptable', message }];
    } catch (error) {
      if (hasReason(error, 'NotBuiltByWmco') || !isSelected(host.name, address, findNodeName(host))) return [];
      return [notAdopted(findNodeName(host) ?? address, error)];
    }
  };
  const candidates = hosts.filter((host) => !host.spec.id && mayBeSelected(host));
  const adoptions = (await eachHost(candidates, inspect)).flat();
  const isUnlisted = ({ metadata: { name } }: Node) => isSelected(name) && !adoptions.some(({ node }) => node === name);
  adoptions.push(...(await Promise.all(wmcoNodes.filter(isUnlisted).map((node) => describeUnlisted(cluster, node)))));
  if (only === undefined || adoptions.length > 0) return { adoptions, problems: snapshot.frozen };
  const message = `No node that WMCO built is called "${only}". "casement adopt --dry-run" lists them.`;
  throw new CasementError('UnknownHost', message);
}
