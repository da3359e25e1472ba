// Who holds the slots.

import { displayName, type HostRecord } from '../api/host.js';
import { isReplacing } from '../api/operation.js';
import { parsePoolHolder } from '../contract/pools.js';
import type { ReasonAndMessage } from '../contract/progress.js';
import { hasOwnCordon, hasSlotLabel, recordOnNode } from '../kubernetes/node.js';
import type { Node } from '../kubernetes/objects.js';
import { findHostNode, fleetSlotLimit, type FleetSnapshot } from '../reconcile/fleet-config.js';
import { listSome } from '../util/text.js';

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

/** Says that a run waits for a slot, and who holds the slots. */
export function waitingForSlot(snapshot: FleetSnapshot): ReasonAndMessage {
  const names = snapshot.slotHolders.map((holder) => {
    const [pool, host] = [parsePoolHolder(holder), snapshot.hosts.find(({ name }) => name === holder)];
    if (pool) return `pool ${pool.pool}`;
    return host ? displayName(host) : holder;
  });
  const inUse =
    names.length > 0 ? ` (${names.length} of ${fleetSlotLimit(snapshot)} in use, by ${listSome(names)})` : '';
  return { reason: 'WaitingForSlot', message: `Waiting for a slot${inUse}` };
}
