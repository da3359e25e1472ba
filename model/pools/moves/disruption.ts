// Decides from the cluster's state whether a machine's deletion has begun, and whether the disruption is over.

import type { Halt, Move, Wait } from '../../contract/pools.js';
import type { Reason } from '../../contract/reasons/index.js';
import { isCordoned } from '../../kubernetes/node.js';
import { drainTimeOf } from '../cluster-api/drain-rules.js';
import { revisionKey } from '../cluster-api/objects.js';
import { isMarked, livingOf, serves, type Member, type Pool } from '../pool.js';
import type { Turn, Victim } from '../record.js';
import { describeTroubles, failureOf, shortfallOf } from '../status/diagnosis.js';

export const waitFor = (reason: Reason, what: string): Wait => ({ do: 'wait', reason, message: `Waiting for ${what}` });
export const halt = (reason: Reason, message: string): Halt => ({ do: 'halt', reason, message });

export const memberOf = ({ members }: Pool, victim?: Victim) => members.find(({ uid }) => uid === victim?.uid);
export const replacementsOf = ({ members }: Pool, { peers }: Turn) => members.filter(({ uid }) => !peers.includes(uid));

/** Says whether the machine's deletion can no longer be stopped. */
export function isLeaving(pool: Pool, victim: Victim): boolean {
  const member = memberOf(pool, victim);
  if (!member || member.isDeleting) return true;
  const isLowered = victim.replicas !== undefined && pool.size < victim.replicas;
  return isLowered && isMarked(member) && livingOf(pool).length > pool.size;
}

/**
 * Says whether nothing has changed since the drain: the Machine still exists, its Node is the same and is cordoned, and
 * replicas are the same.
 */
export function isAsDrained(pool: Pool, victim: Victim): boolean {
  if (isLeaving(pool, victim) || (victim.replicas ?? pool.size) !== pool.size) return false;
  const member = memberOf(pool, victim);
  if (!member?.node) return true;
  return member.node.metadata.uid === victim.node?.uid && (isCordoned(member.node) || drainTimeOf(member) !== 'now');
}

/** Waits for machines that are not in service yet. It halts if their provider has given up on one. */
export function awaitMembers(reason: Reason, members: Member[]): Move {
  const failed = members.filter((member) => !member.isDeleting && !member.works && failureOf(member));
  if (failed.length > 0) return halt('MachineFailed', `A machine has failed: ${describeTroubles(failed)}.`);
  return waitFor(reason, describeTroubles(members));
}

/**
 * Returns what the disruption still waits for, or `undefined` when it is over. Machines are compared by UID, because a
 * replacement may reuse a name and an address.
 */
export function pendingOf(pool: Pool, turn: Turn): Move | undefined {
  const victim = memberOf(pool, turn.victim);
  if (victim)
    return waitFor(
      'WaitingForDeletion',
      `${victim.isDeleting ? describeTroubles([victim]) : victim.name} to be deleted`,
    );
  // A machine that was removed or kept needs no replacement. Any new machine then has another cause.
  const needsReplacement = turn.victim ? turn.victim.replicas === undefined : turn.earlier.length > 0;
  if (!needsReplacement) return undefined;
  const coming = replacementsOf(pool, turn).filter((member) => !serves(member));
  if (coming.length > 0) return awaitMembers('WaitingForReplacement', coming);
  return livingOf(pool).length < pool.size ? waitFor('WaitingForReplacement', shortfallOf(pool)) : undefined;
}

/** Finds a replacement that Cluster API created from an old template. Replacing it again would never end. */
export function stillbornOf(pool: Pool, turn: Turn): Member | undefined {
  if (turn.revision !== revisionKey(pool.revision)) return undefined;
  return replacementsOf(pool, turn).find(
    ({ uid, isUpToDate, isDeleting }) => !isUpToDate && !isDeleting && !turn.earlier.includes(uid),
  );
}

/**
 * Begins the disruption of a machine. One that follows an unfinished disruption continues it, and so waits for the same
 * replacements.
 */
export function turnFor(pool: Pool, member: Member, how: { removes: boolean; holdsSlot: boolean; after?: Turn }): Turn {
  const { name, uid, node } = member;
  const all = pool.members.map((one) => one.uid);
  const peers = how.after?.peers ?? all;
  return {
    victim: {
      name,
      uid,
      node: node && { name: node.metadata.name, uid: node.metadata.uid },
      ...(how.removes && { replicas: pool.size, wasMarked: isMarked(member) }),
    },
    holdsSlot: how.holdsSlot,
    peers,
    earlier: all.filter((one) => !peers.includes(one)),
    revision: revisionKey(pool.revision),
  };
}
