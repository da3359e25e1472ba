// Keeps the WindowsHost objects in step with windows-instances, and rebuilds lost ones.

import type { FleetSpec } from '../api/fleet.js';
import { recordNameFor, type HostRecord, type HostSpec, type HostStatus } from '../api/host.js';
import type { HostEntry } from '../api/instances.js';
import { hasOwnCordon, recordOnNode } from '../kubernetes/node.js';
import type { Node } from '../kubernetes/objects.js';

/** Builds the part of a WindowsHost's spec that its entry decides. An omitted field is `undefined`, which clears it. */
export function specFromEntry(entry: HostEntry, fleet: FleetSpec): HostSpec {
  const { address, username, port = fleet.ssh.port, labels, taints, nodeIP, hostKey } = entry;
  return { address, source: 'byoh', username, port, labels, taints, nodeIP, declaredHostKey: hostKey };
}

/** Picks the fields that move to another WindowsHost when an entry turns out to belong to that host. */
export function pickEntryFields({
  address,
  source,
  username,
  port,
  labels,
  taints,
  nodeIP,
  declaredHostKey,
}: HostSpec) {
  return { address, source, username, port, labels, taints, nodeIP, declaredHostKey };
}

export function newRecord(spec: HostSpec, hosts: HostRecord[]): HostRecord {
  const status = { phase: 'Pending', reason: 'New', message: 'Waiting to be provisioned' } as const;
  return { name: recordNameFor(spec.address, hosts), spec, status };
}

const UNKNOWN = 'unknown';

/** Whether the record was rebuilt from its Node, and the host has not been inspected since. */
export const isRebuilt = ({ status }: HostRecord) => status.target === UNKNOWN;

/** Builds a status from the Node alone. The next inspection reads the real target from the host's manifest. */
function statusFromNode(node: Node): HostStatus {
  const operation = hasOwnCordon(node) ? ({ type: 'Verifying' } as const) : undefined;
  return { nodeName: node.metadata.name, target: UNKNOWN, operation };
}

/**
 * Rebuilds lost WindowsHosts from the copies on their Nodes. A kubelet can write its own Node's annotations, so a copy
 * never replaces a record, and adds a manual host only if the fleet allows those.
 */
export function lostRecords(
  nodes: Node[],
  hosts: HostRecord[],
  fleet: FleetSpec,
  findUsername: (record: { name: string; spec: Pick<HostSpec, 'source'> }) => string,
): HostRecord[] {
  return nodes.flatMap((node) => {
    const copy = recordOnNode(node);
    if (!copy || (copy.spec.source === 'manual' && !fleet.allowManualHosts)) return [];
    const known = hosts.some(
      ({ name, spec, status }) =>
        name === copy.name || spec.id === copy.spec.id || status.nodeName === node.metadata.name,
    );
    if (known) return [];
    const spec = { ...copy.spec, username: copy.spec.username ?? findUsername(copy) };
    return [{ name: copy.name, spec, status: statusFromNode(node) }];
  });
}

/** Links a record to its Node again after it has lost its status, as in a restore from a backup. */
export function withLostStatus(host: HostRecord, nodes: Node[]): HostRecord {
  if (!host.spec.id || host.status.nodeName) return host;
  const node = nodes.find(
    (one) => recordOnNode(one)?.name === host.name && recordOnNode(one)?.spec.id === host.spec.id,
  );
  return node ? { ...host, status: { ...host.status, ...statusFromNode(node) } } : host;
}
