import type { HostRecord } from '../api/host.js';
import { isReplacing } from '../api/operation.js';
import type { ReasonAndMessage } from '../contract/progress.js';
import { hasOwnCordon, hasSlotLabel, recordOnNode } from '../kubernetes/node.js';
import type { Node } from '../kubernetes/objects.js';
import { findHostNode } from '../reconcile/host-state.js';

/** The label may be lost too. A node that had ready pods when Casement cordoned it was serving, and so needed a slot. */
function showsSlot({ spec, status }: HostRecord, node: Node): boolean {
  return hasSlotLabel(node) || !!spec.held || (hasOwnCordon(node) && !!status.daemonSets?.length);
}

/** Works out which hosts hold a slot, when the Lease that lists them has been lost. */
export function hostsWithSlots(hosts: HostRecord[], nodes: Node[]): string[] {
  const recorded = hosts.filter((host) => {
    const node = findHostNode(host, nodes);
    return isReplacing(host) || (node !== undefined && showsSlot(host, node));
  });
  const labelled = nodes.filter(hasSlotLabel).flatMap((node) => recordOnNode(node) ?? []);
  return [...new Set([...recorded, ...labelled].map(({ name }) => name))];
}

/** It names no holder: a waiting run would have to write its status again whenever a slot changes hands. */
export const WAITING_FOR_SLOT: ReasonAndMessage = {
  reason: 'WaitingForSlot',
  message: 'Waiting for a slot. "casement rollout status" shows who holds the slots',
};
