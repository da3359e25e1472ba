// Which hosts hold a slot, when the Lease that lists them has been lost.

import type { HostRecord } from '../api/host.js';
import { isReplacing } from '../api/operation.js';
import { hasOwnCordon, hasSlotLabel, recordOnNode } from '../kubernetes/node.js';
import type { Node } from '../kubernetes/objects.js';
import { nodeOf } from '../reconcile/fleet-config.js';

/** The label may be lost too. A node that had ready pods when Casement cordoned it was serving, and so needed a slot. */
function showsSlot({ spec, status }: HostRecord, node: Node): boolean {
  return hasSlotLabel(node) || !!spec.held || (hasOwnCordon(node) && !!status.daemonSets?.length);
}

export function hostsWithSlots(hosts: HostRecord[], nodes: Node[]): string[] {
  const recorded = hosts.filter((host) => {
    const node = nodeOf(host, nodes);
    return isReplacing(host) || (node !== undefined && showsSlot(host, node));
  });
  const labelled = nodes.filter(hasSlotLabel).flatMap((node) => recordOnNode(node) ?? []);
  return [...new Set([...recorded, ...labelled].map(({ name }) => name))];
}
