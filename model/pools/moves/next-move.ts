// Decides the next move of a pool's operation. It uses only the cluster's state and the pool's record, so any run can
// continue where another stopped.

import { limitMs } from '../../api/duration.js';
import { halt, waitFor, type Move } from '../../contract/pools.js';
import { count } from '../../util/text.js';
import { DELETE_MACHINE_ANNOTATION, describeRevision, fieldPaths, strategyType } from '../cluster-api/objects.js';
import { midRolloutError } from '../cluster-api/preflight.js';
import { finalStrategy } from '../cluster-api/strategy.js';
import { textAt } from '../fields.js';
import { activeMembers, findMember, needsRepointing, outdatedMembers, type Member, type Pool } from '../pool.js';
import { DEFAULT_TIMEOUT, type MachineDisruption, type PoolOperation } from '../record.js';
import { describeMachines, describeMissingMachine } from '../status/diagnosis.js';
import { awaitMembers, disruptionWait, endDisruption, findReplacements, hookMove, unlessPaused } from './disruption.js';

const AWAIT_CONTROLLER = waitFor('WaitingForClusterApi', 'Cluster API to observe the change to the MachineDeployment');

type Deletion = 'replace' | 'remove';

function deleteMove(how: Deletion, { name, uid, node }: Member): Move {
  return { do: how, machine: name, uid, hasNode: !!node };
}

/** An outdated machine that is Ready but does not work is not counted, because the rollout will replace it. */
const isUnhealthy = (member: Member) => member.isDown || (member.isUpToDate && !member.works);

/**
 * Chooses the machine to delete first. Machines that are down, unavailable or unhealthy come first, because losing them
 * costs least. A machine that runs Casement's worker comes last.
 */
function chooseMachine(members: Member[], order: 'oldest' | 'newest'): Member | undefined {
  const age = ({ createdAt }: Member) => createdAt * (order === 'oldest' ? 1 : -1);
  const deletePriority = (member: Member) =>
    Number(member.isDown) + Number(!member.isAvailable) + Number(isUnhealthy(member));
  const own = ({ ownWorker }: Member) => Number(ownWorker !== undefined);
  return members.toSorted(
    (a, b) =>
      deletePriority(b) - deletePriority(a) || own(a) - own(b) || age(a) - age(b) || a.name.localeCompare(b.name),
  )[0];
}

/** Waits until Cluster API has scaled. A deletion by a health check, autoscaler or user is the pool's one disruption. */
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
function deleteIfHealthy(pool: Pool, how: Deletion, member: Member, { action, options }: PoolOperation): Move {
  const isLost = member.isDown || (action === 'rollback' && !member.isAvailable);
  const matters = (other: Member) => !isLost || (how === 'replace' && other.isUpToDate);
  const unhealthy = pool.members.filter((other) => other !== member && isUnhealthy(other) && matters(other));
  if (unhealthy.length > 0 && !options.ignoreUnhealthy) return awaitMembers('PoolUnhealthy', unhealthy);
  return deleteMove(how, member);
}

function scaleDown(pool: Pool, operation: PoolOperation, replicas: number): Move {
  if (!pool.isObserved) return AWAIT_CONTROLLER;
  const active = activeMembers(pool);
  const named = active.filter(({ uid }) => operation.remove?.includes(uid));
  // Keep one replica for each named machine, because removing it lowers replicas by one.
  const fewer = Math.max(replicas + named.length, active.length);
  if (fewer < pool.size)
    return { do: 'resize', replicas: fewer, message: `Lowering replicas to ${fewer}, which removes no machine` };
  // Cluster API deletes marked machines in order of name, which is the order of this list.
  const marked = active.find(({ isMarkedForDeletion }) => isMarkedForDeletion);
  if (marked && named.length > 0 && !named.includes(marked)) {
    const cause = `${marked.name} has the annotation ${DELETE_MACHINE_ANNOTATION}, so Cluster API would delete it instead of the machine that you named.`;
    return halt('OtherMachineMarked', `${cause} Name it with --machine too, or remove that annotation.`);
  }
  const order = textAt(pool.deployment, fieldPaths(pool.deployment).deleteOrder) === 'Oldest' ? 'oldest' : 'newest';
  const member = marked ?? chooseMachine(named, order) ?? chooseMachine(active, order);
  return pendingScale(pool) ?? (member ? deleteIfHealthy(pool, 'remove', member, operation) : AWAIT_CONTROLLER);
}

/** Waits until the surge machine works, because it takes the place of the next machine that is deleted. */
function awaitSurge({ members }: Pool): Move | undefined {
  const newest = Math.max(...members.map(({ createdAt }) => createdAt));
  const coming = members.filter((one) => one.createdAt === newest && one.isUpToDate && !one.works);
  return coming.length > 0 ? awaitMembers('WaitingForReplacement', coming) : undefined;
}

/** Returns the next move of a rollout: it replaces the old machines, ends the surge, and restores the strategy. */
function rollOut(pool: Pool, operation: PoolOperation): Move | undefined {
  if (!operation.target) return undefined;
  const isSurging = pool.size > pool.replicas;
  if (!pool.hasOldMachines)
    return isSurging ? scaleDown(pool, operation, pool.replicas) : restoreStrategy(pool, operation);
  const outdated = outdatedMembers(pool);
  const member = chooseMachine(outdated, 'oldest');
  if (!member || !pool.areSetsReady) return AWAIT_CONTROLLER;
  const pending = pendingScale(pool) ?? (isSurging && !member.isDown ? awaitSurge(pool) : undefined);
  // After a surge, the last old machine already has its replacement, so it is removed together with the extra replica.
  return pending ?? deleteIfHealthy(pool, isSurging && outdated.length === 1 ? 'remove' : 'replace', member, operation);
}

/** Replaces a replacement that never came into service and whose template has changed since, under the same slot. */
function replaceStuck(pool: Pool, { target }: PoolOperation, disruption: MachineDisruption): Move | undefined {
  if (!target || findMember(pool, disruption.machineToDelete)) return undefined;
  const stuck = findReplacements(pool, disruption).filter(
    (one) => !one.isUpToDate && !one.isDeleting && !one.isInService,
  );
  const member = chooseMachine(stuck, 'oldest');
  return member && (pool.areSetsReady ? deleteMove('replace', member) : AWAIT_CONTROLLER);
}

/** Changes the MachineDeployment's template or raises its replicas if needed, and waits until that is observed. */
function updateDeployment(pool: Pool, { target, repointed, replicas = 0 }: PoolOperation): Move | undefined {
  if (target && needsRepointing(pool, target)) {
    if (!repointed) return { do: 'repoint', message: `Pointing the deployment at ${describeRevision(target)}` };
    const cause = `Something else has changed the template, the strategy or the replicas of ${pool.name}.`;
    return halt('ChangedByOthers', `${cause} If a GitOps tool owns it, suspend that tool. Then run the command again.`);
  }
  if (replicas > pool.replicas) return { do: 'resize', replicas, message: `Raising replicas to ${replicas}` };
  return pool.isObserved ? undefined : AWAIT_CONTROLLER;
}

/** Restores the MachineDeployment's own strategy. No old machine is left by now, so that starts no rollout. */
function restoreStrategy(pool: Pool, operation: PoolOperation): Move | undefined {
  const strategy = finalStrategy(pool, operation.strategy);
  if (!pool.rolloutState.restore && strategy === strategyType(pool.deployment)) return undefined;
  return { do: 'restore', message: `Restoring the deployment's strategy ${strategy}` };
}

/** Finishes the operation, once its new machines work. */
function finish(pool: Pool, operation: PoolOperation): Move {
  const kept = pool.members.filter(({ uid }) => operation.remove?.includes(uid)).map(({ name }) => name);
  if (kept.length > 0) {
    const cause = `${pool.name} still has ${kept.join(', ')}, because other machines were deleted instead.`;
    return halt('MachineKept', `${cause} Scale it down again.`);
  }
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
  if (scalesDown && !disruption && !pool.isMidRollout) return scaleDown(pool, operation, replicas);
  const change = updateDeployment(pool, operation);
  if (change) return change;
  const pending = disruption && disruptionWait(pool, disruption);
  if (pending) return replaceStuck(pool, operation, disruption) ?? pending;
  return rollOut(pool, operation) ?? (scalesDown ? { do: 'halt', ...midRolloutError(pool) } : finish(pool, operation));
}

export function nextMove(pool: Pool, operation: PoolOperation, disruption?: MachineDisruption): Move {
  if (operation.uid !== undefined && operation.uid !== pool.deployment.metadata.uid) {
    const cause = `MachineDeployment ${pool.name} was deleted and created again after this change began.`;
    return halt('PoolReplaced', `${cause} Run the command again.`);
  }
  const closing = hookMove(pool, disruption) ?? (disruption && endDisruption(pool, disruption));
  if (closing?.do === 'endDisruption') return closing;
  return unlessPaused(pool, closing ?? advance(pool, operation, disruption), disruption);
}

/** Replaces a wait with a halt once the operation's timeout has passed. */
export function unlessOverdue(move: Move, { options }: PoolOperation, waitedMs: number): Move {
  const { timeout = DEFAULT_TIMEOUT } = options;
  if (move.do !== 'wait' || move.noDeadline || waitedMs < limitMs(timeout)) return move;
  const reason = move.reason === 'WaitingForReplacement' ? 'ReplacementMissing' : 'TimedOut';
  return halt(reason, `${move.message.replace('Waiting', `Timed out after ${timeout} waiting`)}.`);
}
