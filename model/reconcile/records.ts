// Keeps the WindowsHost objects in step with windows-instances, and rebuilds lost ones.

import type { FleetSpec } from '../api/fleet.js';
import { recordNameFor, type HostRecord, type HostSpec, type HostStatus } from '../api/host.js';
import type { HostEntry } from '../api/instances.js';
import { hasOwnCordon, recordOnNode } from '../kubernetes/node.js';
import type { Node } from '../kubernetes/objects.js';

/** The part of a spec that its entry decides. What the entry leaves out is `undefined`, and so is cleared. */
export function specOfEntry(entry: HostEntry, fleet: FleetSpec): HostSpec {
  const { address, username, port = fleet.ssh.port, labels, taints, nodeIP, hostKey } = entry;
  return { address, source: 'byoh', username, port, labels, taints, nodeIP, declaredHostKey: hostKey };
}

/** What moves with an entry when it turns out to be another record's. */
export function entryPartOf({ address, source, username, port, labels, taints, nodeIP, declaredHostKey }: HostSpec) {
  return { address, source, username, port, labels, taints, nodeIP, declaredHostKey };
}

export function newRecord(spec: HostSpec, hosts: HostRecord[]): HostRecord {
  const status = { phase: 'Pending', reason: 'New', message: 'Waiting to be provisioned' } as const;
  return { name: recordNameFor(spec.address, hosts), spec, status };
}

const UNKNOWN = 'unknown';

/** It has been rebuilt, and its host has not been inspected since. */
export const isRebuilt = ({ status }: HostRecord) => status.target === UNKNOWN;

/** The next inspection reads the real target from the host's manifest. */
function statusFrom(node: Node): HostStatus {
  const operation = hasOwnCordon(node) ? ({ type: 'Verifying' } as const) : undefined;
  return { nodeName: node.metadata.name, target: UNKNOWN, operation };
}

/** A kubelet can write its own Node's annotations, so a copy never displaces a record or lets in a manual host. */
export function lostRecords(
  nodes: Node[],
  hosts: HostRecord[],
  fleet: FleetSpec,
  usernameOf: (record: { name: string; spec: Pick<HostSpec, 'source'> }) => string,
): HostRecord[] {
  return nodes.flatMap((node) => {
    const copy = recordOnNode(node);
    if (!copy || (copy.spec.source === 'manual' && !fleet.allowManualHosts)) return [];
    const known = hosts.some(
      ({ name, spec, status }) =>
        name === copy.name || spec.id === copy.spec.id || status.nodeName === node.metadata.name,
    );
    if (known) return [];
    const spec = { ...copy.spec, username: copy.spec.username ?? usernameOf(copy) };
    return [{ name: copy.name, spec, status: statusFrom(node) }];
  });
}

/** Gives a record that has lost its status, as in a restore from a backup, back its Node. */
export function withLostStatus(host: HostRecord, nodes: Node[]): HostRecord {
  if (!host.spec.id || host.status.nodeName) return host;
  const node = nodes.find(
    (one) => recordOnNode(one)?.name === host.name && recordOnNode(one)?.spec.id === host.spec.id,
  );
  return node ? { ...host, status: { ...host.status, ...statusFrom(node) } } : host;
}
