import type { Controller } from '../../controllers/loop.js';
import { rollingUpdateBounds, differences, isRolling, rolloutAfter } from '../fields.js';
import { CORE_GROUP, REVISION } from '../kinds.js';
import type { Cluster, Machine, MachineDeployment, MachineSet, PoolObject } from '../objects.js';
import { newSet, revisionNumber, updatedSet } from './deployment-sets.js';
import { deploymentStatus } from './replica-status.js';
import { nextSizes, pausedSizes, type RolloutSpec, type Size } from './rollout.js';
import { readReports } from './status.js';
import { createdAt, isDeleting, isOwnedBy, ownerReference, type World } from './world.js';

const FINALIZER = `${CORE_GROUP}/machinedeployment`;
const NO_SIZE: Size = { replicas: 0, existing: 0, remaining: 0, available: 0 };

interface Sets {
  /** The old MachineSets, with the oldest first. */
  old: MachineSet[];
  current: MachineSet | undefined;
}

export function deploymentController(world: World): Controller<MachineDeployment> {
  const { kinds } = world;
  return {
    name: 'machine-deployment',
    of: world.everywhere(kinds.deployments).live(),
    alsoOn: [kinds.sets, kinds.clusters].map((kind) => world.everywhere<PoolObject>(kind)),
    async reconcile(found, lookAgainIn) {
      const cluster = await world.activeCluster(found);
      if (!cluster) return;
      const all = await world.ownedBy(found, kinds.sets);
      if (isDeleting(found)) return remove(world, found, all);
      const deployment = await adopt(world, cluster, await world.hold(found, FINALIZER));
      if (rolloutAfter(deployment) > Date.now()) lookAgainIn(rolloutAfter(deployment) - Date.now());

      const everyMachine = await world.beside(deployment, kinds.machines).list();
      const machines = everyMachine.filter((machine) => all.some((set) => isOwnedBy(set)(machine)));
      const missing = await missingTemplates(world, cluster, deployment);
      const sets = await resize(world, deployment, sorted(deployment, all), { machines, mayCreate: !missing });
      const revised = await recordRevision(world, deployment, sets.current);
      await world.setStatus(revised, deploymentStatus(world.version, revised, { ...sets, machines, missing }));
      await forgetHistory(world, revised, sets);
      if (missing) throw new Error(missing);
    },
  };
}

async function remove(world: World, deployment: MachineDeployment, sets: MachineSet[]): Promise<void> {
  for (const set of sets) await world.delete(set);
  if (sets.length === 0) await world.release(deployment, FINALIZER);
}

async function adopt<T extends PoolObject>(world: World, cluster: Cluster, object: T): Promise<T> {
  if (isOwnedBy(cluster)(object)) return object;
  const ownerReferences = [...(object.metadata.ownerReferences ?? []), ownerReference(cluster)];
  return world.update<T>(object, { metadata: { ...object.metadata, ownerReferences } });
}

/** Names the templates that do not exist, and makes the Cluster an owner of those that do. */
async function missingTemplates(world: World, cluster: Cluster, deployment: MachineDeployment): Promise<string> {
  const { bootstrap, infrastructureRef } = deployment.spec.template.spec;
  const missing = [];
  for (const reference of [bootstrap.configRef ?? [], infrastructureRef].flat()) {
    const template = await world.resolve(deployment, reference);
    if (template) await adopt(world, cluster, template);
    else missing.push(`${reference.kind} ${reference.name} does not exist`);
  }
  return missing.join('; ');
}

function sorted(deployment: MachineDeployment, sets: MachineSet[]): Sets {
  const after = rolloutAfter(deployment);
  const isCurrent = (set: MachineSet) =>
    !isDeleting(set) &&
    differences(set.spec.template.spec, deployment.spec.template.spec).length === 0 &&
    (after > Date.now() || createdAt(set) >= after);
  const byAge = sets.toSorted(
    (one, other) => createdAt(one) - createdAt(other) || revisionNumber(one) - revisionNumber(other),
  );
  const [current] = byAge.filter(isCurrent).sort((one, other) => other.spec.replicas - one.spec.replicas);
  return { old: byAge.filter((set) => set !== current), current };
}

async function resize(
  world: World,
  deployment: MachineDeployment,
  { old, current }: Sets,
  { machines, mayCreate }: { machines: Machine[]; mayCreate: boolean },
): Promise<Sets> {
  const { paused = false, replicas } = deployment.spec;
  if (!current && !mayCreate && !paused) return { old, current };
  const rollout: RolloutSpec = { replicas, ...rollingUpdateBounds(deployment), rolling: isRolling(deployment) };
  const setSize = (set: MachineSet) => measure(world, set, machines.filter(isOwnedBy(set)));
  const sizes = paused
    ? pausedSizes(rollout, [...old, current ?? []].flat().map(setSize))
    : nextSizes(rollout, old.map(setSize), current ? setSize(current) : NO_SIZE);

  const revision = Math.max(0, ...old.map(revisionNumber)) + 1;
  const wanted = { version: world.version, deployment, replicas: sizes[old.length] ?? 0, revision };
  let next = current && (await world.update(current, updatedSet(current, wanted)));
  if (!next && !paused) next = await world.beside(deployment, world.kinds.sets).create(newSet(wanted));
  const shrunk = old.map((set, at) =>
    world.update(set, updatedSet(set, { version: world.version, deployment, replicas: sizes[at] ?? 0 })),
  );
  return { old: await Promise.all(shrunk), current: next };
}

function measure({ version }: World, set: MachineSet, machines: Machine[]): Size {
  const existing = Math.max(set.status?.replicas ?? 0, machines.length);
  const remaining = version === 'v1beta1' ? machines.filter((machine) => !isDeleting(machine)).length : existing;
  const reports = readReports(version, set);
  const { availableReplicas: available = 0 } = version === 'v1beta1' ? reports.legacy : reports.modern;
  return { replicas: set.spec.replicas, existing, remaining, available };
}

async function recordRevision(world: World, deployment: MachineDeployment, current: MachineSet | undefined) {
  if (!current) return deployment;
  const annotations = { ...deployment.metadata.annotations, [REVISION]: String(revisionNumber(current)) };
  return world.update(deployment, { metadata: { annotations } });
}

/**
 * Deletes old, empty MachineSets once a rollout is complete. v1beta1 keeps `revisionHistoryLimit` of them, and v1beta2
 * none.
 */
async function forgetHistory(world: World, { spec }: MachineDeployment, { old, current }: Sets): Promise<void> {
  const isEmpty = (set: MachineSet) =>
    set.spec.replicas === 0 && !set.status?.replicas && set.status?.observedGeneration === set.metadata.generation;
  if (spec.paused || (current?.status?.availableReplicas ?? 0) !== spec.replicas || !old.every(isEmpty)) return;
  const alive = old.filter((set) => !isDeleting(set));
  for (const set of alive.slice(0, Math.max(0, alive.length - (spec.revisionHistoryLimit ?? 0))))
    await world.delete(set);
}
