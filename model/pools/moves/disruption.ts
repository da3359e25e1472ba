// The moves of a disruption. Whether a machine's deletion has begun, and whether it is over, is read from the cluster.

import { halt, waitFor, waitWithoutDeadline, type Move } from '../../contract/pools.js';
import type { Reason } from '../../contract/reasons/index.js';
import { isCordoned } from '../../kubernetes/node.js';
import { awaitsOwnDrain, hasOwnHook, whenToDrain } from '../cluster-api/drain-rules.js';
import { revisionKey } from '../cluster-api/objects.js';
import { findPause } from '../cluster-api/preflight.js';
import { activeMembers, findMember, type Member, type Pool } from '../pool.js';
import type { MachineDisruption, MachineToDelete } from '../record.js';
import { describeMachines, describeMissingMachine, terminalFailure } from '../status/diagnosis.js';

export const memberToDelete = (pool: Pool, move?: Move) => (move && 'uid' in move ? findMember(pool, move) : undefined);
export const findReplacements = ({ members }: Pool, { peers }: MachineDisruption) =>
  members.filter(({ uid }) => !peers.includes(uid));

/** Says whether the machine's deletion can no longer be stopped. */
function isDeletionCommitted(pool: Pool, machineToDelete: MachineToDelete): boolean {
  const member = findMember(pool, machineToDelete);
  if (!member || member.isDeleting) return true;
  const isLowered = machineToDelete.replicas !== undefined && pool.size < machineToDelete.replicas;
  return isLowered && member.isMarkedForDeletion && activeMembers(pool).length > pool.size;
}

/** Returns the disruption's machine for as long as it can still be kept. */
export const undeletedMachine = (pool: Pool, { machineToDelete }: Partial<MachineDisruption> = {}) =>
  machineToDelete && !isDeletionCommitted(pool, machineToDelete) ? machineToDelete : undefined;

/** Says whether the Machine, its cordoned Node and the replicas are still as they were at the drain. */
export function isUnchangedSinceDrain(pool: Pool, machineToDelete: MachineToDelete): boolean {
  if (isDeletionCommitted(pool, machineToDelete) || (machineToDelete.replicas ?? pool.size) !== pool.size) return false;
  const member = findMember(pool, machineToDelete);
  if (!member?.node) return true;
  const isSameNode = member.node.metadata.uid === machineToDelete.node?.uid;
  return isSameNode && (isCordoned(member.node) || whenToDrain(member) !== 'now');
}

/** Waits for machines that are not in service yet. It halts if their provider has given up on one. */
export function awaitMembers(reason: Reason, members: Member[]): Move {
  const failed = members.filter((member) => !member.isDeleting && !member.works && terminalFailure(member));
  if (failed.length > 0) return halt('MachineFailed', `A machine has failed: ${describeMachines(failed)}.`);
  return waitFor(reason, describeMachines(members));
}

/** Returns what the disruption still waits for, or `undefined` when it is over. */
export function disruptionWait(pool: Pool, disruption: MachineDisruption): Move | undefined {
  const { machineToDelete, earlier } = disruption;
  const member = findMember(pool, machineToDelete);
  if (member?.isDeleting) return waitFor('WaitingForDeletion', `${describeMachines([member])} to be deleted`);
  if (member) return waitFor('WaitingForDeletion', `${member.name} to be deleted`);
  // A machine that was removed or kept needs no replacement. Any new machine then has another cause.
  const needsReplacement = machineToDelete ? machineToDelete.replicas === undefined : earlier.length > 0;
  if (!needsReplacement) return undefined;
  const coming = findReplacements(pool, disruption).filter(({ isInService }) => !isInService);
  if (coming.length > 0) return awaitMembers('WaitingForReplacement', coming);
  if (activeMembers(pool).length >= pool.size) return undefined;
  return waitFor('WaitingForReplacement', describeMissingMachine(pool));
}

/** Finds a replacement that Cluster API created from an old template. Replacing it again would never end. */
function outdatedReplacement(pool: Pool, disruption: MachineDisruption): Member | undefined {
  if (!pool.isObserved || disruption.revision !== revisionKey(pool.revision)) return undefined;
  return findReplacements(pool, disruption).find(
    ({ uid, isUpToDate, isDeleting }) => !isUpToDate && !isDeleting && !disruption.earlier.includes(uid),
  );
}

/** A disruption that follows an unfinished one continues it, and so waits for the same replacements. */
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
      ...(how.removes && { replicas: pool.size, wasMarked: member.isMarkedForDeletion }),
    },
    holdsSlot: how.holdsSlot,
    peers,
    earlier: all.filter((one) => !peers.includes(one)),
    revision: revisionKey(pool.revision),
  };
}

/**
 * Drains the machine that waits for Casement's pre-drain hook, and removes that hook from any other. If the record was
 * lost, Cluster API then drains the node itself.
 */
export function hookMove(pool: Pool, disruption: MachineDisruption | undefined): Move | undefined {
  const machineToDelete = findMember(pool, disruption?.machineToDelete);
  if (machineToDelete && awaitsOwnDrain(machineToDelete))
    return { do: 'drain', message: `Draining ${machineToDelete.node?.metadata.name ?? machineToDelete.name}` };
  const stray = pool.members.find((member) => member !== machineToDelete && hasOwnHook(member));
  return stray && { do: 'unhook', message: `Removing Casement's pre-drain hook from ${stray.name}` };
}

function describeEnd({ machineToDelete }: MachineDisruption): string {
  if (!machineToDelete) return 'No machine is out of service';
  return `${machineToDelete.name} is deleted${machineToDelete.replicas === undefined ? ', and its replacement is in service' : ''}`;
}

/** Ends the disruption if it is over. A removal must finish before the MachineDeployment is changed again. */
export function endDisruption(pool: Pool, disruption: MachineDisruption): Move | undefined {
  const kept = undeletedMachine(pool, disruption);
  if (kept) return { do: 'endDisruption', message: `Keeping ${kept.name}, and undoing the preparations to delete it` };
  const outdated = outdatedReplacement(pool, disruption);
  if (outdated) {
    const remedy = "Find out why in its controller's log, and then roll back.";
    return halt('ReplacementOutdated', `Cluster API created ${outdated.name} from an old MachineSet. ${remedy}`);
  }
  const pending = disruptionWait(pool, disruption);
  if (!pending) return { do: 'endDisruption', message: describeEnd(disruption) };
  return disruption.machineToDelete?.replicas === undefined ? undefined : pending;
}

export function unlessPaused(pool: Pool, move: Move, disruption?: MachineDisruption): Move {
  const member = memberToDelete(pool, move) ?? findMember(pool, disruption?.machineToDelete);
  return waitWithoutDeadline(findPause(pool, member)) ?? move;
}

/** Returns the next move when there is no operation to continue. It only waits for the disruption to end. */
export function cleanupMove(pool: Pool | undefined, disruption: MachineDisruption | undefined): Move {
  const hooked = pool && hookMove(pool, disruption);
  if (hooked) return unlessPaused(pool, hooked, disruption);
  if (!disruption) return { do: 'finish', message: 'No machine is out of service' };
  const pending = pool && !undeletedMachine(pool, disruption) && disruptionWait(pool, disruption);
  if (pending && 'reason' in pending) return { ...pending, do: 'wait', noDeadline: true };
  return { do: 'endDisruption', message: 'Releasing the slot' };
}
