// One machine's outage, judged by the cluster alone: whether it has begun, and whether it is over.

import type { Halt, Move, Wait } from '../contract/pools.js';
import type { Reason } from '../contract/reasons/index.js';
import { isCordoned } from '../kubernetes/node.js';
import { revisionKey } from './cluster-api.js';
import { describeTroubles, failureOf, shortfallOf } from './diagnosis.js';
import { drainTimeOf } from './drain-rules.js';
import { isMarked, livingOf, serves, type Member, type Pool } from './pool.js';
import type { Turn, Victim } from './record.js';

export const waitFor = (reason: Reason, what: string): Wait => ({ do: 'wait', reason, message: `Waiting for ${what}` });
export const halt = (reason: Reason, message: string): Halt => ({ do: 'halt', reason, message });

export const memberOf = ({ members }: Pool, victim?: Victim) => members.find(({ uid }) => uid === victim?.uid);
export const replacementsOf = ({ members }: Pool, { peers }: Turn) => members.filter(({ uid }) => !peers.includes(uid));

/** Nothing can keep the machine any more. */
export function isLeaving(pool: Pool, victim: Victim): boolean {
  const member = memberOf(pool, victim);
  if (!member || member.isDeleting) return true;
  const isLowered = victim.replicas !== undefined && pool.size < victim.replicas;
  return isLowered && isMarked(member) && livingOf(pool).length > pool.size;
}

/** It is still there, with the Node that was drained and the cordon on that, and replicas are as they were. */
export function isAsDrained(pool: Pool, victim: Victim): boolean {
  if (isLeaving(pool, victim) || (victim.replicas ?? pool.size) !== pool.size) return false;
  const member = memberOf(pool, victim);
  if (!member?.node) return true;
  return member.node.metadata.uid === victim.node?.uid && (isCordoned(member.node) || drainTimeOf(member) !== 'now');
}

/** Waits for machines that do not serve yet, unless their provider has given up on one. */
export function awaitMembers(reason: Reason, members: Member[]): Move {
  const failed = members.filter((member) => !member.isDeleting && !member.works && failureOf(member));
  if (failed.length > 0) return halt('MachineFailed', `A machine has failed: ${describeTroubles(failed)}.`);
  return waitFor(reason, describeTroubles(members));
}

/** What the outage still lasts for. Names and addresses prove nothing, since a replacement may reuse them. */
export function pendingOf(pool: Pool, turn: Turn): Move | undefined {
  const victim = memberOf(pool, turn.victim);
  if (victim)
    return waitFor('WaitingForDeletion', `${victim.isDeleting ? describeTroubles([victim]) : victim.name} to go`);
  // A removal is owed no replacement, and neither is a spared machine. Any newcomer then is somebody else's.
  const isOwed = turn.victim ? turn.victim.replicas === undefined : turn.earlier.length > 0;
  if (!isOwed) return undefined;
  const coming = replacementsOf(pool, turn).filter((member) => !serves(member));
  if (coming.length > 0) return awaitMembers('WaitingForReplacement', coming);
  return livingOf(pool).length < pool.size ? waitFor('WaitingForReplacement', shortfallOf(pool)) : undefined;
}

/** A replacement that is outdated from birth. To replace it in turn would never end. */
export function stillbornOf(pool: Pool, turn: Turn): Member | undefined {
  if (turn.revision !== revisionKey(pool.revision)) return undefined;
  return replacementsOf(pool, turn).find(
    ({ uid, isUpToDate, isDeleting }) => !isUpToDate && !isDeleting && !turn.earlier.includes(uid),
  );
}

/** A turn that follows an unfinished one goes on with its outage, so it waits for the same replacements. */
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
