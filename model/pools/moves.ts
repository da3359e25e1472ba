// The one next thing to do for an operation, from the pool as it stands. No move depends on what a run remembers.

import type { Move } from '../contract/pools.js';
import { count } from '../util/text.js';
import { DELETE_MARK, describeRevision, fieldsOf, strategyOf } from './cluster-api.js';
import { describeTroubles, shortfallOf } from './diagnosis.js';
import { awaitsOwnDrain, hasOwnHook } from './drain-rules.js';
import { textAt } from './fields.js';
import {
  areSetsReady,
  createdAt,
  hasOldMachines,
  isDown,
  isMarked,
  isMidRollout,
  isObserved,
  livingOf,
  needsRepointing,
  outdatedOf,
  serves,
  type Member,
  type Pool,
} from './pool.js';
import { midRollout, pauseOf } from './preflight.js';
import type { Operation, Turn } from './record.js';
import { finalStrategy } from './strategy.js';
import { awaitMembers, halt, isLeaving, memberOf, pendingOf, replacementsOf, stillbornOf, waitFor } from './turn.js';

const UNOBSERVED = waitFor('WaitingForClusterApi', 'Cluster API to take in the change to the MachineDeployment');

const take = (how: 'replace' | 'remove', member: Member): Move => ({
  do: how,
  machine: member.name,
  uid: member.uid,
  hasNode: member.node !== undefined,
});

/** An old machine that is Ready but does not work is no such news, since the rollout is its cure. */
const isUnwell = (member: Member) => isDown(member) || (member.isUpToDate && !member.works);

/** Machines that are down, unavailable or unwell come first, since losing them costs least. A worker's own comes last. */
function firstOf(members: Member[], order: 'oldest' | 'newest'): Member | undefined {
  const age = ({ machine }: Member) => createdAt(machine) * (order === 'oldest' ? 1 : -1);
  const harm = (member: Member) => Number(isDown(member)) + Number(!member.isAvailable) + Number(isUnwell(member));
  const own = ({ ownWorker }: Member) => Number(ownWorker !== undefined);
  return members.toSorted(
    (a, b) => harm(b) - harm(a) || own(a) - own(b) || age(a) - age(b) || a.name.localeCompare(b.name),
  )[0];
}

/** Deletions by a health check, an autoscaler or a person use up the pool's one outage too. */
function unrestOf(pool: Pool): Move | undefined {
  const deleting = pool.members.filter(({ isDeleting }) => isDeleting);
  if (deleting.length > 0) return waitFor('WaitingForDeletion', `${describeTroubles(deleting)} to go`);
  if (pool.members.length < pool.size) return waitFor('WaitingForMachines', shortfallOf(pool));
  return pool.members.length > pool.size ? waitFor('WaitingForDeletion', 'Cluster API to scale down') : undefined;
}

/** A serving machine stays while any other is unwell. A dead one stays only while the new template is in doubt. */
function takeIfWell(pool: Pool, how: 'replace' | 'remove', victim: Member, { action, options }: Operation): Move {
  const isLost = isDown(victim) || (action === 'rollback' && !victim.isAvailable);
  const matters = (other: Member) => !isLost || (how === 'replace' && other.isUpToDate);
  const unwell = pool.members.filter((other) => other !== victim && isUnwell(other) && matters(other));
  return unwell.length > 0 && !options.ignoreUnhealthy ? awaitMembers('PoolUnhealthy', unwell) : take(how, victim);
}

function shrink(pool: Pool, operation: Operation, replicas: number): Move {
  const living = livingOf(pool);
  if (!isObserved(pool)) return UNOBSERVED;
  const named = living.filter(({ uid }) => operation.remove?.includes(uid));
  // Each named machine needs a step down of its own.
  const fewer = Math.max(replicas + named.length, living.length);
  if (fewer < pool.size) {
    return { do: 'resize', replicas: fewer, message: `Lowering replicas to ${fewer}, which removes no machine` };
  }
  // Among marked machines Cluster API goes by name, which is the order of the list.
  const marked = living.find(isMarked);
  if (marked && named.length > 0 && !named.includes(marked)) {
    const remedy = 'Name it too, or remove that annotation.';
    return halt(
      'OtherMachineMarked',
      `${marked.name} has the annotation ${DELETE_MARK}, so it would go instead. ${remedy}`,
    );
  }
  const order = textAt(pool.deployment, fieldsOf(pool.deployment).deleteOrder) === 'Oldest' ? 'oldest' : 'newest';
  const victim = marked ?? firstOf(named, order) ?? firstOf(living, order);
  return unrestOf(pool) ?? (victim ? takeIfWell(pool, 'remove', victim, operation) : UNOBSERVED);
}

/** The machine of a surge stands in for the next that goes, so it must work first. */
function awaitSurge({ members }: Pool, victim: Member): Move | undefined {
  const newest = Math.max(...members.map(({ machine }) => createdAt(machine)));
  const coming = members.filter(
    ({ machine, isUpToDate, works }) => createdAt(machine) === newest && isUpToDate && !works,
  );
  return coming.length > 0 && !isDown(victim) ? awaitMembers('WaitingForReplacement', coming) : undefined;
}

/** After a surge the last old machine already has its replacement, and takes the extra replica with it. */
function replace(pool: Pool, operation: Operation): Move | undefined {
  if (!operation.target) return undefined;
  const isSurging = pool.size > pool.replicas;
  if (!hasOldMachines(pool)) return isSurging ? shrink(pool, operation, pool.replicas) : undefined;
  const outdated = outdatedOf(pool);
  const victim = firstOf(outdated, 'oldest');
  if (!victim || !areSetsReady(pool)) return UNOBSERVED;
  const how = isSurging && outdated.length === 1 ? 'remove' : 'replace';
  return (
    unrestOf(pool) ?? (isSurging ? awaitSurge(pool, victim) : undefined) ?? takeIfWell(pool, how, victim, operation)
  );
}

/** A replacement that never came is itself replaced, under the same slot, once the pool has another template. */
function followTurn(pool: Pool, operation: Operation, turn: Turn, pending: Move): Move {
  const isVictimThere = pool.members.some(({ uid }) => uid === turn.victim?.uid);
  const stuck = replacementsOf(pool, turn).filter(
    (member) => !member.isUpToDate && !member.isDeleting && !serves(member),
  );
  const victim = operation.target && !isVictimThere ? firstOf(stuck, 'oldest') : undefined;
  if (!victim) return pending;
  return areSetsReady(pool) ? take('replace', victim) : UNOBSERVED;
}

function endingOf({ victim }: Turn): string {
  if (!victim) return 'No machine is out of service';
  return `${victim.name} has gone${victim.replicas === undefined ? ', and the pool is whole' : ''}`;
}

/** What Casement's own pre-drain hook is waiting for. Without a turn, as after a lost record, Cluster API drains. */
function hookMove(pool: Pool, turn: Turn | undefined): Move | undefined {
  const victim = memberOf(pool, turn?.victim);
  if (victim && awaitsOwnDrain(victim))
    return { do: 'drain', message: `Draining ${victim.node?.metadata.name ?? victim.name}` };
  const stray = pool.members.find((member) => member !== victim && hasOwnHook(member));
  return stray && { do: 'unhook', message: `Taking Casement's pre-drain hook off ${stray.name}` };
}

/** A turn ends, or a removal is waited for, before the deployment is changed again. */
function closeTurn(pool: Pool, turn: Turn): Move | undefined {
  const { victim } = turn;
  if (victim && !isLeaving(pool, victim)) return { do: 'endTurn', message: `Leaving ${victim.name} as it was found` };
  const stillborn = isObserved(pool) && stillbornOf(pool, turn);
  if (stillborn) return halt('ReplacementOutdated', `Cluster API made ${stillborn.name} from an old MachineSet.`);
  const pending = pendingOf(pool, turn);
  if (!pending) return { do: 'endTurn', message: endingOf(turn) };
  return victim?.replicas !== undefined && pending.do === 'wait' && pending.reason === 'WaitingForDeletion'
    ? pending
    : undefined;
}

function redirect(pool: Pool, { target, repointed, replicas = 0 }: Operation): Move | undefined {
  if (target && needsRepointing(pool, target)) {
    if (!repointed) return { do: 'repoint', message: `Pointing the deployment at ${describeRevision(target)}` };
    const remedy = `If a GitOps tool owns it, suspend that. Then ask for the change again.`;
    return halt(
      'ChangedByOthers',
      `Something else has changed the template, the strategy or the replicas of ${pool.name}. ${remedy}`,
    );
  }
  return replicas > pool.replicas ? { do: 'resize', replicas, message: `Raising replicas to ${replicas}` } : undefined;
}

/** Reached only with no old machine left, so the strategy starts nothing. */
function restore(pool: Pool, operation: Operation): Move | undefined {
  const strategy = finalStrategy(pool, operation);
  if (!operation.target || (!pool.note.restore && strategy === strategyOf(pool.deployment))) return undefined;
  return { do: 'restore', message: `Giving the deployment its strategy ${strategy} back` };
}

function conclude(pool: Pool, operation: Operation): Move {
  const kept = pool.members.filter(({ uid }) => operation.remove?.includes(uid)).map(({ name }) => name);
  if (kept.length > 0)
    return halt('MachineKept', `The pool has shrunk by other machines, and still has ${kept.join(', ')}.`);
  if (operation.awaitsNodes) {
    const coming = pool.members.filter(({ works }) => !works);
    const pending = coming.length > 0 ? awaitMembers('WaitingForNodes', coming) : unrestOf(pool);
    if (pending) return pending;
  }
  const available = pool.members.filter(({ isAvailable }) => isAvailable).length;
  return { do: 'finish', message: `${pool.name} has ${count(pool.members.length, 'machine')}, ${available} available` };
}

function advance(pool: Pool, operation: Operation, turn?: Turn): Move {
  const { replicas = pool.replicas } = operation;
  const shrinks = replicas < pool.replicas;
  if (shrinks && !turn && !isMidRollout(pool)) return shrink(pool, operation, replicas);
  const change = redirect(pool, operation) ?? (isObserved(pool) ? undefined : UNOBSERVED);
  if (change) return change;
  const pending = turn && pendingOf(pool, turn);
  if (pending) return followTurn(pool, operation, turn, pending);
  return roll(pool, operation, shrinks);
}

function roll(pool: Pool, operation: Operation, shrinks: boolean): Move {
  const move = replace(pool, operation) ?? restore(pool, operation);
  return move ?? (shrinks ? { do: 'halt', ...midRollout(pool) } : conclude(pool, operation));
}

function unlessPaused(pool: Pool, move: Move, turn?: Turn): Move {
  const victim = 'uid' in move ? move.uid : turn?.victim?.uid;
  const pause = pauseOf(pool, pool.members.find(({ uid }) => uid === victim)?.machine);
  return pause ? { do: 'wait', patient: true, ...pause } : move;
}

export function nextMove(pool: Pool, operation: Operation, turn?: Turn): Move {
  if (operation.uid !== undefined && operation.uid !== pool.deployment.metadata.uid) {
    return halt('PoolReplaced', `MachineDeployment ${pool.name} was deleted and made again since this was asked for.`);
  }
  const closing = hookMove(pool, turn) ?? (turn && closeTurn(pool, turn));
  if (closing?.do === 'endTurn') return closing;
  return unlessPaused(pool, closing ?? advance(pool, operation, turn), turn);
}

/** With no operation to carry on, a turn is only seen to its end, however long that takes. */
export function settlingMove(pool: Pool | undefined, turn: Turn | undefined): Move {
  const hooked = pool && hookMove(pool, turn);
  if (hooked) return unlessPaused(pool, hooked, turn);
  if (!turn) return { do: 'finish', message: 'No machine is out of service' };
  const pending = pool && (!turn.victim || isLeaving(pool, turn.victim)) ? pendingOf(pool, turn) : undefined;
  if (!pending || !('reason' in pending)) return { do: 'endTurn', message: 'Giving the slot back' };
  return { do: 'wait', patient: true, reason: pending.reason, message: pending.message };
}
