// Decides from the cluster's state whether a machine's deletion has begun, and whether the disruption is over.

import type { HaltMove, Move, WaitMove } from '../../contract/pools.js';
import type { Reason } from '../../contract/reasons/index.js';
import { isCordoned } from '../../kubernetes/node.js';
import { whenToDrain } from '../cluster-api/drain-rules.js';
import { revisionKey } from '../cluster-api/objects.js';
import { activeMembers, isInService, isMarkedForDeletion, type Member, type Pool } from '../pool.js';
import type { MachineDisruption, MachineToDelete } from '../record.js';
import { describeMachines, describeMissingMachine, terminalFailure } from '../status/diagnosis.js';

export const waitFor = (reason: Reason, what: string): WaitMove => ({
  do: 'wait',
  reason,
  message: `Waiting for ${what}`,
});
export const halt = (reason: Reason, message: string): HaltMove => ({ do: 'halt', reason, message });

export const findMember = ({ members }: Pool, machineToDelete?: MachineToDelete) =>
  members.find(({ uid }) => uid === machineToDelete?.uid);
export const findReplacements = ({ members }: Pool, { peers }: MachineDisruption) =>
  members.filter(({ uid }) => !peers.includes(uid));

/** Says whether the machine's deletion can no longer be stopped. */
export function isDeletionCommitted(pool: Pool, machineToDelete: MachineToDelete): boolean {
  const member = findMember(pool, machineToDelete);
  if (!member || member.isDeleting) return true;
  const isLowered = machineToDelete.replicas !== undefined && pool.size < machineToDelete.replicas;
  return isLowered && isMarkedForDeletion(member) && activeMembers(pool).length > pool.size;
}

/**
 * Says whether nothing has changed since the drain: the Machine still exists, its Node is the same and is cordoned, and
 * replicas are the same.
 */
export function isUnchangedSinceDrain(pool: Pool, machineToDelete: MachineToDelete): boolean {
  if (isDeletionCommitted(pool, machineToDelete) || (machineToDelete.replicas ?? pool.size) !== pool.size) return false;
  const member = findMember(pool, machineToDelete);
  if (!member?.node) return true;
  return (
    member.node.metadata.uid === machineToDelete.node?.uid && (isCordoned(member.node) || whenToDrain(member) !== 'now')
  );
}

/** Waits for machines that are not in service yet. It halts if their provider has given up on one. */
export function awaitMembers(reason: Reason, members: Member[]): Move {
  const failed = members.filter((member) => !member.isDeleting && !member.works && terminalFailure(member));
  if (failed.length > 0) return halt('MachineFailed', `A machine has failed: ${describeMachines(failed)}.`);
  return waitFor(reason, describeMachines(members));
}

/**
 * Returns what the disruption still waits for, or `undefined` when it is over. Machines are compared by UID, because a
 * replacement may reuse a name and an address.
 */
export function disruptionWait(pool: Pool, disruption: MachineDisruption): Move | undefined {
  const machineToDelete = findMember(pool, disruption.machineToDelete);
  if (machineToDelete)
    return waitFor(
      'WaitingForDeletion',
      `${machineToDelete.isDeleting ? describeMachines([machineToDelete]) : machineToDelete.name} to be deleted`,
    );
  // A machine that was removed or kept needs no replacement. Any new machine then has another cause.
  const needsReplacement = disruption.machineToDelete
    ? disruption.machineToDelete.replicas === undefined
    : disruption.earlier.length > 0;
  if (!needsReplacement) return undefined;
  const coming = findReplacements(pool, disruption).filter((member) => !isInService(member));
  if (coming.length > 0) return awaitMembers('WaitingForReplacement', coming);
  return activeMembers(pool).length < pool.size
    ? waitFor('WaitingForReplacement', describeMissingMachine(pool))
    : undefined;
}

/** Finds a replacement that Cluster API created from an old template. Replacing it again would never end. */
export function outdatedReplacement(pool: Pool, disruption: MachineDisruption): Member | undefined {
  if (disruption.revision !== revisionKey(pool.revision)) return undefined;
  return findReplacements(pool, disruption).find(
    ({ uid, isUpToDate, isDeleting }) => !isUpToDate && !isDeleting && !disruption.earlier.includes(uid),
  );
}

/**
 * Begins the disruption of a machine. One that follows an unfinished disruption continues it, and so waits for the same
 * replacements.
 */
export function beginDisruption(
  pool: Pool,
  member: Member,
  how: { removes: boolean; holdsSlot: boolean; after?: MachineDisruption },
): MachineDisruption {
  const { name, uid, node } = member;
  const all = pool.members.map((one) => one.uid);
  const peers = how.after?.peers ?? all;
  return {
    machineToDelete: {
      name,
      uid,
      node: node && { name: node.metadata.name, uid: node.metadata.uid },
      ...(how.removes && { replicas: pool.size, wasMarked: isMarkedForDeletion(member) }),
    },
    holdsSlot: how.holdsSlot,
    peers,
    earlier: all.filter((one) => !peers.includes(one)),
    revision: revisionKey(pool.revision),
  };
}
