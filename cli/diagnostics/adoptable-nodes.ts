// The part of "casement adopt" that finds the nodes to take over.

import { NOT_BUILT_BY_WMCO, matchWmcoNode } from '../../activities/openshift/adopt.js';
import type { Cluster } from '../../clients/cluster/cluster.js';
import { decryptUser } from '../../clients/cluster/wmco-user.js';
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
  const username = await decryptUser(cluster, readEncryptedUser(node) ?? '');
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
  const unmatched = snapshot.nodes.filter(
    (node) => isWmcoNode(node) && !hosts.some((host) => findNodeName(host) === node.metadata.name),
  );
  const mayBeSelected = (host: HostRecord) =>
    findNodeName(host) ? isSelected(host.name, host.spec.address, findNodeName(host)) : unmatched.length > 0;
  const inspect = async (host: HostRecord): Promise<Adoption[]> => {
    const { address } = host.spec;
    try {
      const { identity, spec } = await matchWmcoNode(cluster, snapshot, host);
      const [node, { username }] = [identity.nodeName, spec];
      const message = `It can be adopted, as ${username} at ${address}`;
      return isSelected(host.name, address, node) ? [{ node, address, username, outcome: 'adoptable', message }] : [];
    } catch (error) {
      return hasReason(error, NOT_BUILT_BY_WMCO) || !isSelected(host.name, address, findNodeName(host))
        ? []
        : [notAdopted(findNodeName(host) ?? address, error)];
    }
  };
  const candidates = hosts.filter((host) => !host.spec.id && mayBeSelected(host));
  const findings = (await eachHost(candidates, inspect)).flat();
  const unlistedNodes = snapshot.nodes.filter(
    (node) =>
      isWmcoNode(node) && isSelected(node.metadata.name) && !findings.some((one) => one.node === node.metadata.name),
  );
  findings.push(...(await Promise.all(unlistedNodes.map((node) => describeUnlisted(cluster, node)))));
  if (only !== undefined && findings.length === 0)
    throw new CasementError(
      'UnknownHost',
      `No node that WMCO built is called "${only}". "casement adopt --dry-run" lists them.`,
    );
  return { findings, problems: snapshot.frozen };
}
