// Builds what "casement pool status" shows: a pool's machines, its entries, and why anything is stuck.

import type { PoolRef } from '../../contract/pools.js';
import { isCordoned } from '../../kubernetes/node.js';
import { isReady } from '../../kubernetes/objects.js';
import { meets } from '../cluster-api/availability.js';
import { strategyType } from '../cluster-api/objects.js';
import { checkControlPlaneStable, findPause } from '../cluster-api/preflight.js';
import { providerFor, replacementErrors, type MachineResources } from '../moves/machine-resources.js';
import { rollbackTarget } from '../moves/rollback.js';
import { activeMembers, isObserved, type Member, type Pool } from '../pool.js';
import type { PoolRecord } from '../record.js';
import { describeMissingMachine, diagnose } from './diagnosis.js';

const isMachineReady = ({ machine, node, isDeleting }: Member) =>
  isReady(node) && !isDeleting && meets(machine, 'Ready');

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

function listProblems(pool: Pool, resources: MachineResources): string[] {
  const notices = [
    findPause(pool),
    checkControlPlaneStable(pool.deployment, resources.controlPlane),
    ...replacementErrors(pool, resources),
  ];
  const images = providerFor(resources)?.imageWarnings(resources.template, pool.revision.version) ?? [];
  const available = pool.members.filter(({ isAvailable }) => isAvailable).length;
  return [
    ...(available < pool.replicas ? [`Only ${available} of ${pool.replicas} machines are available.`] : []),
    ...(pool.cluster ? [] : [`Cluster ${pool.deployment.spec.clusterName} does not exist. Create it.`]),
    ...notices.flatMap((notice) => notice?.message ?? []),
    ...images.map(({ message }) => `The image ${message}.`),
    ...(isObserved(pool)
      ? []
      : ['Cluster API has not observed the latest change. Check that its controller is running.']),
    ...(activeMembers(pool).length < pool.size ? [`Waiting for ${describeMissingMachine(pool)}.`] : []),
  ];
}

function runStatus({ run, operation, stopped, paused, disruption }: PoolRecord) {
  return {
    paused: !!paused,
    operation: operation?.action,
    run: run && { workflowId: run.workflowId, runId: run.runId, reason: run.reason, message: run.message },
    stopped,
    outOfService: disruption?.machineToDelete?.name,
  };
}

export function reportPool(
  ref: PoolRef,
  pool: Pool,
  resources: MachineResources,
  state: { record: PoolRecord; holdsSlot: boolean },
) {
  const { deployment, revision, rolloutState } = pool;
  const { template, configPool } = resources;
  const provider = providerFor(resources);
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
    ...runStatus(state.record),
    holdsSlot: state.holdsSlot,
    entries: provider &&
      configPool && {
        configPool: configPool.metadata.name,
        total: provider.entries(configPool).length,
        free: provider.freeEntries(configPool).map(({ hostname }) => hostname),
      },
    machines,
    problems: listProblems(pool, resources),
  };
}

export type PoolReport = ReturnType<typeof reportPool>;
