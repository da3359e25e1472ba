// Decides the next move of a pool's operation. It uses only the cluster's state and the pool's record, so any run can
// continue where another stopped.

import type { Move } from '../../contract/pools.js';
import { count } from '../../util/text.js';
import { awaitsOwnDrain, hasOwnHook } from '../cluster-api/drain-rules.js';
import { DELETE_MACHINE_ANNOTATION, describeRevision, fieldPaths, strategyType } from '../cluster-api/objects.js';
import { findPause, midRolloutError } from '../cluster-api/preflight.js';
import { finalStrategy } from '../cluster-api/strategy.js';
import { textAt } from '../fields.js';
import {
  activeMembers,
  areSetsReady,
  createdAt,
  hasOldMachines,
  isDown,
  isInService,
  isMarkedForDeletion,
  isMidRollout,
  isObserved,
  needsRepointing,
  outdatedMembers,
  type Member,
  type Pool,
} from '../pool.js';
import type { MachineDisruption, PoolOperation } from '../record.js';
import { describeMachines, describeMissingMachine } from '../status/diagnosis.js';
import {
  awaitMembers,
  disruptionWait,
  findMember,
  findReplacements,
  halt,
  isDeletionCommitted,
  outdatedReplacement,
  waitFor,
} from './disruption.js';

const WAIT_FOR_CONTROLLER = waitFor(
  'WaitingForClusterApi',
  'Cluster API to observe the change to the MachineDeployment',
);

const deleteMove = (how: 'replace' | 'remove', member: Member): Move => ({
  do: how,
  machine: member.name,
  uid: member.uid,
  hasNode: member.node !== undefined,
});

/**
 * A machine is unhealthy if its Node is down, or if it is up to date and does not work. An outdated machine that is
 * Ready but does not work is not counted, because the rollout will replace it.
 */
const isUnhealthy = (member: Member) => isDown(member) || (member.isUpToDate && !member.works);

/**
 * Chooses the machine to delete first. Machines that are down, unavailable or unhealthy come first, because losing them
 * costs least. A machine that runs Casement's worker comes last.
 */
function chooseMachine(members: Member[], order: 'oldest' | 'newest'): Member | undefined {
  const age = ({ machine }: Member) => createdAt(machine) * (order === 'oldest' ? 1 : -1);
  const deletePriority = (member: Member) =>
    Number(isDown(member)) + Number(!member.isAvailable) + Number(isUnhealthy(member));
  const own = ({ ownWorker }: Member) => Number(ownWorker !== undefined);
  return members.toSorted(
    (a, b) =>
      deletePriority(b) - deletePriority(a) || own(a) - own(b) || age(a) - age(b) || a.name.localeCompare(b.name),
  )[0];
}

/**
 * Returns a wait while Cluster API is still creating or deleting machines. A deletion by a health check, an autoscaler
 * or a user counts as the pool's one disruption.
 */
function pendingScale(pool: Pool): Move | undefined {
  const deleting = pool.members.filter(({ isDeleting }) => isDeleting);
  if (deleting.length > 0) return waitFor('WaitingForDeletion', `${describeMachines(deleting)} to be deleted`);
  if (pool.members.length < pool.size) return waitFor('WaitingForMachines', describeMissingMachine(pool));
  return pool.members.length > pool.size ? waitFor('WaitingForDeletion', 'Cluster API to scale down') : undefined;
}

/**
 * Deletes the machine, or waits for the unhealthy ones. A machine in service is kept while any other is unhealthy. One
 * that is already down is kept only while the new template has an unhealthy machine.
 */
function deleteIfHealthy(
  pool: Pool,
  how: 'replace' | 'remove',
  machineToDelete: Member,
  { action, options }: PoolOperation,
): Move {
  const isLost = isDown(machineToDelete) || (action === 'rollback' && !machineToDelete.isAvailable);
  const matters = (other: Member) => !isLost || (how === 'replace' && other.isUpToDate);
  const unhealthy = pool.members.filter((other) => other !== machineToDelete && isUnhealthy(other) && matters(other));
  return unhealthy.length > 0 && !options.ignoreUnhealthy
    ? awaitMembers('PoolUnhealthy', unhealthy)
    : deleteMove(how, machineToDelete);
}

/** Returns the next move towards a lower number of replicas. */
function scaleDown(pool: Pool, operation: PoolOperation, replicas: number): Move {
  const living = activeMembers(pool);
  if (!isObserved(pool)) return WAIT_FOR_CONTROLLER;
  const named = living.filter(({ uid }) => operation.remove?.includes(uid));
  // Keep one replica for each named machine, because removing it lowers replicas by one.
  const fewer = Math.max(replicas + named.length, living.length);
  if (fewer < pool.size) {
    return { do: 'resize', replicas: fewer, message: `Lowering replicas to ${fewer}, which removes no machine` };
  }
  // Cluster API deletes marked machines in order of name, which is the order of this list.
  const marked = living.find(isMarkedForDeletion);
  if (marked && named.length > 0 && !named.includes(marked)) {
    const remedy = 'Name it with --machine too, or remove that annotation.';
    return halt(
      'OtherMachineMarked',
      `${marked.name} has the annotation ${DELETE_MACHINE_ANNOTATION}, so Cluster API would delete it instead of the machine that you named. ${remedy}`,
    );
  }
  const order = textAt(pool.deployment, fieldPaths(pool.deployment).deleteOrder) === 'Oldest' ? 'oldest' : 'newest';
  const machineToDelete = marked ?? chooseMachine(named, order) ?? chooseMachine(living, order);
  return (
    pendingScale(pool) ??
    (machineToDelete ? deleteIfHealthy(pool, 'remove', machineToDelete, operation) : WAIT_FOR_CONTROLLER)
  );
}

/** Waits until the surge machine works, because it takes the place of the next machine that is deleted. */
function awaitSurge({ members }: Pool, machineToDelete: Member): Move | undefined {
  const newest = Math.max(...members.map(({ machine }) => createdAt(machine)));
  const coming = members.filter(
    ({ machine, isUpToDate, works }) => createdAt(machine) === newest && isUpToDate && !works,
  );
  return coming.length > 0 && !isDown(machineToDelete) ? awaitMembers('WaitingForReplacement', coming) : undefined;
}

/**
 * Returns the next move of a rollout. After a surge, the last old machine already has its replacement, so it is removed
 * together with the extra replica.
 */
function replaceOutdated(pool: Pool, operation: PoolOperation): Move | undefined {
  if (!operation.target) return undefined;
  const isSurging = pool.size > pool.replicas;
  if (!hasOldMachines(pool)) return isSurging ? scaleDown(pool, operation, pool.replicas) : undefined;
  const outdated = outdatedMembers(pool);
  const machineToDelete = chooseMachine(outdated, 'oldest');
  if (!machineToDelete || !areSetsReady(pool)) return WAIT_FOR_CONTROLLER;
  const how = isSurging && outdated.length === 1 ? 'remove' : 'replace';
  return (
    pendingScale(pool) ??
    (isSurging ? awaitSurge(pool, machineToDelete) : undefined) ??
    deleteIfHealthy(pool, how, machineToDelete, operation)
  );
}

/**
 * Keeps waiting for a disruption to end. If the template has changed since, a replacement that never came into service
 * is itself replaced, under the same slot.
 */
function continueDisruption(pool: Pool, operation: PoolOperation, disruption: MachineDisruption, pending: Move): Move {
  const stillExists = pool.members.some(({ uid }) => uid === disruption.machineToDelete?.uid);
  const stuck = findReplacements(pool, disruption).filter(
    (member) => !member.isUpToDate && !member.isDeleting && !isInService(member),
  );
  const machineToDelete = operation.target && !stillExists ? chooseMachine(stuck, 'oldest') : undefined;
  if (!machineToDelete) return pending;
  return areSetsReady(pool) ? deleteMove('replace', machineToDelete) : WAIT_FOR_CONTROLLER;
}

function describeEnd({ machineToDelete }: MachineDisruption): string {
  if (!machineToDelete) return 'No machine is out of service';
  return `${machineToDelete.name} is deleted${machineToDelete.replicas === undefined ? ', and its replacement is in service' : ''}`;
}

/**
 * Drains the machine that waits for Casement's pre-drain hook, and removes that hook from any other. If the record was
 * lost, Cluster API then drains the node itself.
 */
function hookMove(pool: Pool, disruption: MachineDisruption | undefined): Move | undefined {
  const machineToDelete = findMember(pool, disruption?.machineToDelete);
  if (machineToDelete && awaitsOwnDrain(machineToDelete))
    return { do: 'drain', message: `Draining ${machineToDelete.node?.metadata.name ?? machineToDelete.name}` };
  const stray = pool.members.find((member) => member !== machineToDelete && hasOwnHook(member));
  return stray && { do: 'unhook', message: `Removing Casement's pre-drain hook from ${stray.name}` };
}

/**
 * Ends the disruption if it is over. It also waits for a removal to finish, which must happen before the
 * MachineDeployment is changed again.
 */
function endDisruption(pool: Pool, disruption: MachineDisruption): Move | undefined {
  const { machineToDelete } = disruption;
  if (machineToDelete && !isDeletionCommitted(pool, machineToDelete))
    return {
      do: 'endDisruption',
      message: `Keeping ${machineToDelete.name}, and undoing the preparations to delete it`,
    };
  const outdated = isObserved(pool) && outdatedReplacement(pool, disruption);
  if (outdated)
    return halt(
      'ReplacementOutdated',
      `Cluster API created ${outdated.name} from an old MachineSet. Find out why in its controller's log, and then roll back.`,
    );
  const pending = disruptionWait(pool, disruption);
  if (!pending) return { do: 'endDisruption', message: describeEnd(disruption) };
  return machineToDelete?.replicas !== undefined && pending.do === 'wait' && pending.reason === 'WaitingForDeletion'
    ? pending
    : undefined;
}

/** Changes the MachineDeployment's template, or raises its replicas, if the operation needs that. */
function updateDeployment(pool: Pool, { target, repointed, replicas = 0 }: PoolOperation): Move | undefined {
  if (target && needsRepointing(pool, target)) {
    if (!repointed) return { do: 'repoint', message: `Pointing the deployment at ${describeRevision(target)}` };
    const remedy = `If a GitOps tool owns it, suspend that tool. Then run the command again.`;
    return halt(
      'ChangedByOthers',
      `Something else has changed the template, the strategy or the replicas of ${pool.name}. ${remedy}`,
    );
  }
  return replicas > pool.replicas ? { do: 'resize', replicas, message: `Raising replicas to ${replicas}` } : undefined;
}

/** Restores the MachineDeployment's own strategy. No old machine is left by now, so that starts no rollout. */
function restoreStrategy(pool: Pool, operation: PoolOperation): Move | undefined {
  const strategy = finalStrategy(pool, operation);
  if (!operation.target || (!pool.rolloutState.restore && strategy === strategyType(pool.deployment))) return undefined;
  return { do: 'restore', message: `Restoring the deployment's strategy ${strategy}` };
}

/** Finishes the operation, once its new machines work. */
function finish(pool: Pool, operation: PoolOperation): Move {
  const kept = pool.members.filter(({ uid }) => operation.remove?.includes(uid)).map(({ name }) => name);
  if (kept.length > 0)
    return halt(
      'MachineKept',
      `${pool.name} still has ${kept.join(', ')}, because other machines were deleted instead. Scale it down again.`,
    );
  if (operation.awaitsNodes) {
    const coming = pool.members.filter(({ works }) => !works);
    const pending = coming.length > 0 ? awaitMembers('WaitingForNodes', coming) : pendingScale(pool);
    if (pending) return pending;
  }
  const available = pool.members.filter(({ isAvailable }) => isAvailable).length;
  return { do: 'finish', message: `${pool.name} has ${count(pool.members.length, 'machine')}, ${available} available` };
}

function advance(pool: Pool, operation: PoolOperation, disruption?: MachineDisruption): Move {
  const { replicas = pool.replicas } = operation;
  const scalesDown = replicas < pool.replicas;
  if (scalesDown && !disruption && !isMidRollout(pool)) return scaleDown(pool, operation, replicas);
  const change = updateDeployment(pool, operation) ?? (isObserved(pool) ? undefined : WAIT_FOR_CONTROLLER);
  if (change) return change;
  const pending = disruption && disruptionWait(pool, disruption);
  if (pending) return continueDisruption(pool, operation, disruption, pending);
  return rollOut(pool, operation, scalesDown);
}

function rollOut(pool: Pool, operation: PoolOperation, scalesDown: boolean): Move {
  const move = replaceOutdated(pool, operation) ?? restoreStrategy(pool, operation);
  return move ?? (scalesDown ? { do: 'halt', ...midRolloutError(pool) } : finish(pool, operation));
}

function unlessPaused(pool: Pool, move: Move, disruption?: MachineDisruption): Move {
  const machineToDelete = 'uid' in move ? move.uid : disruption?.machineToDelete?.uid;
  const pause = findPause(pool, pool.members.find(({ uid }) => uid === machineToDelete)?.machine);
  return pause ? { do: 'wait', noDeadline: true, ...pause } : move;
}

/** Returns the one thing to do next for an operation. */
export function nextMove(pool: Pool, operation: PoolOperation, disruption?: MachineDisruption): Move {
  if (operation.uid !== undefined && operation.uid !== pool.deployment.metadata.uid) {
    return halt(
      'PoolReplaced',
      `MachineDeployment ${pool.name} was deleted and created again after this change began. Run the command again.`,
    );
  }
  const closing = hookMove(pool, disruption) ?? (disruption && endDisruption(pool, disruption));
  if (closing?.do === 'endDisruption') return closing;
  return unlessPaused(pool, closing ?? advance(pool, operation, disruption), disruption);
}

/**
 * Returns the next move when there is no operation to continue. It only waits for the disruption to end, without a
 * deadline.
 */
export function cleanupMove(pool: Pool | undefined, disruption: MachineDisruption | undefined): Move {
  const hooked = pool && hookMove(pool, disruption);
  if (hooked) return unlessPaused(pool, hooked, disruption);
  if (!disruption) return { do: 'finish', message: 'No machine is out of service' };
  const pending =
    pool && (!disruption.machineToDelete || isDeletionCommitted(pool, disruption.machineToDelete))
      ? disruptionWait(pool, disruption)
      : undefined;
  if (!pending || !('reason' in pending)) return { do: 'endDisruption', message: 'Releasing the slot' };
  return { do: 'wait', noDeadline: true, reason: pending.reason, message: pending.message };
}
