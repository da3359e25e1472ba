// Builds what "casement pool status" shows: a pool's machines, its entries, and why anything is stuck.

import type { PoolRef } from '../../contract/pools.js';
import { isCordoned } from '../../kubernetes/node.js';
import { meets, strategyType } from '../cluster-api/objects.js';
import { checkControlPlaneStable, findPause } from '../cluster-api/preflight.js';
import { rollbackTarget } from '../moves/rollout-state.js';
import { activeMembers, type Member, type Pool } from '../pool.js';
import type { PoolRecord } from '../record.js';
import { checkImage, replacementErrors, type MachineResources } from '../resources.js';
import { describeMissingMachine, diagnose } from './diagnosis.js';

const isMachineReady = ({ machine, isDown, isDeleting }: Member) => !isDown && !isDeleting && meets(machine, 'Ready');

function machineRow(member: Member) {
  const { name, machine, node, isUpToDate, isAvailable } = member;
  return {
    name,
    phase: machine.status?.phase,
    version: machine.spec.version,
    upToDate: isUpToDate,
    node: node?.metadata.name,
    address: node?.status?.addresses?.find(({ type }) => type === 'InternalIP')?.address,
    kubeletVersion: node?.status?.nodeInfo?.kubeletVersion,
    ready: isMachineReady(member),
    available: isAvailable,
    cordoned: node !== undefined && isCordoned(node),
    message: diagnose(member),
  };
}

function* listProblems(pool: Pool, resources: MachineResources): Generator<string> {
  const available = pool.members.filter(({ isAvailable }) => isAvailable).length;
  if (available < pool.replicas) yield `Only ${available} of ${pool.replicas} machines are available.`;
  if (!pool.cluster) yield `Cluster ${pool.deployment.spec.clusterName} does not exist. Create it.`;
  const waits = [findPause(pool), checkControlPlaneStable(pool.deployment, resources.controlPlane)];
  for (const problem of [...waits, ...replacementErrors(pool, resources)]) if (problem) yield problem.message;
  yield* checkImage(resources);
  if (!pool.isObserved) yield 'Cluster API has not observed the latest change. Check that its controller is running.';
  if (activeMembers(pool).length < pool.size) yield `Waiting for ${describeMissingMachine(pool)}.`;
}

type RecordAndSlot = { record: PoolRecord; holdsSlot: boolean };

export function reportPool(ref: PoolRef, pool: Pool, resources: MachineResources, state: RecordAndSlot) {
  const { run, operation, stopped, paused, disruption } = state.record;
  const { deployment, revision, rolloutState } = pool;
  const { provider, template, configPool } = resources;
  const described = provider?.describeTemplate(template);
  const machines = pool.members.map(machineRow);
  return {
    ...ref,
    apiVersion: deployment.apiVersion,
    cluster: deployment.spec.clusterName,
    replicas: pool.replicas,
    surge: pool.size - pool.replicas,
    ready: machines.filter(({ ready }) => ready).length,
    available: machines.filter(({ available }) => available).length,
    upToDate: machines.filter(({ upToDate }) => upToDate).length,
    version: revision.version,
    template: revision.infrastructure.name,
    image: described?.image,
    flavor: described?.flavor,
    strategy: strategyType(deployment),
    ownStrategy: rolloutState.restore,
    rollbackTo: rollbackTarget(pool),
    paused: !!paused,
    operation: operation?.action,
    run: run && { workflowId: run.workflowId, runId: run.runId, reason: run.reason, message: run.message },
    stopped,
    outOfService: disruption?.machineToDelete?.name,
    holdsSlot: state.holdsSlot,
    entries: provider &&
      configPool && {
        configPool: configPool.metadata.name,
        total: provider.listEntries(configPool).length,
        free: provider.describeConfigPool(configPool).free.map(({ hostname }) => hostname),
      },
    machines,
    problems: [...listProblems(pool, resources)],
  };
}

export type PoolReport = ReturnType<typeof reportPool>;
