// A snapshot of a pool: its MachineDeployment, and the state of each of its machines.

import { compareVersions } from '../api/versions.js';
import { isCordoned } from '../kubernetes/node.js';
import { isReady, readyCondition, type KubeObject, type Node, type Pod } from '../kubernetes/objects.js';
import {
  DELETE_MACHINE_ANNOTATION,
  fieldPaths,
  isSameRevision,
  meets,
  minReadyMs,
  strategyType,
  templateRevision,
  type CapiCluster,
  type CapiMachine,
  type MachineGroup,
  type TemplateRevision,
} from './cluster-api/objects.js';
import { textAt, type Manifest } from './fields.js';
import { ownWorkerOn } from './own-worker.js';
import { readRolloutState } from './record.js';

const AUTOSCALER_ANNOTATION = 'cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size';
const NO_CREATE_ANNOTATION = 'cluster.x-k8s.io/disable-machine-create';
const UNINITIALIZED_TAINTS = ['node.cluster.x-k8s.io/uninitialized', 'node.cloudprovider.kubernetes.io/uninitialized'];

/** One machine of a pool: its Machine, its Node, and what follows from them. */
export interface Member extends ReturnType<typeof buildMember> {
  /** The infrastructure machine, such as an HCSMachine. It is read only for a machine that does not work. */
  infraMachine?: KubeObject;
  /** Its machine template, which is read with `infraMachine` to hide the password that a message may quote. */
  template?: Manifest;
}

export interface Pool extends ReturnType<typeof buildPool> {
  /** The current machine template, which is read to hide the password that a message may quote. */
  template?: Manifest;
}

interface PoolObjects {
  deployment: MachineGroup;
  cluster?: CapiCluster;
  sets: MachineGroup[];
  machines: CapiMachine[];
  nodes: Node[];
  /** The pods of Casement's own workers. */
  workers?: Pod[];
  now: number;
}

const isOwnedBy = ({ metadata }: KubeObject, owner?: KubeObject) =>
  !!metadata.ownerReferences?.some(({ uid }) => uid === owner?.metadata.uid);

const createsNoMachines = ({ metadata }: KubeObject) => metadata.annotations?.[NO_CREATE_ANNOTATION] === 'true';
const createdAt = ({ metadata }: KubeObject) => Date.parse(metadata.creationTimestamp ?? '') || 0;

/** The Node's name is not enough: a replacement may reuse it, and another cluster may have it too. */
export const findNode = ({ spec, status }: CapiMachine, nodes: Node[]) =>
  nodes.find((node) => node.metadata.name === status?.nodeRef?.name && node.spec?.providerID === spec.providerID);

/** As in Cluster API: of the MachineSets with the deployment's template, the largest, and then the oldest. */
function findCurrentSet({ deployment, now }: PoolObjects, sets: MachineGroup[]): MachineGroup | undefined {
  const after = Date.parse(textAt(deployment, fieldPaths(deployment).rolloutAfter) ?? '');
  const isExpired = (set: MachineGroup) => after <= now && createdAt(set) < after;
  return sets
    .filter((set) => isSameRevision(templateRevision(set), templateRevision(deployment)) && !isExpired(set))
    .sort((a, b) => (b.spec.replicas ?? 0) - (a.spec.replicas ?? 0) || createdAt(a) - createdAt(b))[0];
}

export const runsOtherVersion = ({ spec }: CapiMachine, node: Node) =>
  compareVersions(node.status?.nodeInfo?.kubeletVersion, spec.version) !== 0;

const isInitialized = (node: Node) => !node.spec?.taints?.some(({ key }) => UNINITIALIZED_TAINTS.includes(key));

/** Casement measures `minReadySeconds` itself, because the condition Available ignores it until Cluster API v1.11. */
function isReadyLongEnough(node: Node, { deployment, now }: PoolObjects): boolean {
  const readyForMs = now - (Date.parse(readyCondition(node)?.lastTransitionTime ?? '') || 0);
  return isReady(node) && (minReadyMs(deployment) === 0 || readyForMs >= minReadyMs(deployment));
}

function buildMember(machine: CapiMachine, set: MachineGroup, isUpToDate: boolean, objects: PoolObjects) {
  const { name, uid = '', deletionTimestamp, annotations } = machine.metadata;
  const node = findNode(machine, objects.nodes);
  const isDeleting = deletionTimestamp !== undefined;
  const isAvailable = !!node && !isDeleting && isReadyLongEnough(node, objects) && meets(machine, 'Available');
  const works = isAvailable && isInitialized(node) && !runsOtherVersion(machine, node);
  return {
    name,
    uid,
    machine,
    node,
    ownWorker: node && ownWorkerOn(node, objects.nodes, objects.workers),
    createdAt: createdAt(machine),
    revision: templateRevision(set),
    isUpToDate,
    isDeleting,
    isMarkedForDeletion: annotations?.[DELETE_MACHINE_ANNOTATION] !== undefined,
    isDown: !isReady(node),
    /** Its Node is Ready, its readiness gates are met, and `minReadySeconds` has passed. */
    isAvailable,
    /** It is available, and its Node is initialised and runs the machine's version. */
    works,
    isInService: works && !isCordoned(node),
  };
}

export function buildPool(objects: PoolObjects) {
  const { deployment, cluster, machines } = objects;
  const sets = objects.sets.filter((set) => isOwnedBy(set, deployment));
  const currentSet = findCurrentSet(objects, sets);
  const oldSets = sets.filter((set) => set !== currentSet && (set.spec.replicas ?? 0) > 0);
  const members: Member[] = machines.flatMap((machine) => {
    const set = sets.find((one) => isOwnedBy(machine, one));
    return set ? buildMember(machine, set, set === currentSet, objects) : [];
  });
  const rolloutState = readRolloutState(deployment);
  const size = deployment.spec.replicas ?? 1;
  const hasOldMachines = oldSets.length > 0 || outdatedMembers({ members }).length > 0;
  return {
    name: deployment.metadata.name,
    deployment,
    cluster,
    /** How many machines it is to have when no rollout is open. */
    replicas: rolloutState.surgedTo === size ? size - 1 : size,
    /** The deployment's `spec.replicas`, which is one more during Casement's surge. */
    size,
    revision: templateRevision(deployment),
    rolloutState,
    /** The MachineSet of the current template, once Cluster API has created it. */
    currentSet,
    /** The other MachineSets that still have replicas. */
    oldSets,
    /** Until only the current MachineSet creates machines, a replacement could have the old template, or never come. */
    areSetsReady: !!currentSet && !createsNoMachines(currentSet) && oldSets.every(createsNoMachines),
    members,
    hasOldMachines,
    isAutoscaled: deployment.metadata.annotations?.[AUTOSCALER_ANNOTATION] !== undefined,
    isMidRollout: rolloutState.restore !== undefined || hasOldMachines,
    /** Cluster API's controller has seen the latest spec of the MachineDeployment. */
    isObserved: (deployment.status?.observedGeneration ?? 0) >= (deployment.metadata.generation ?? 0),
  };
}

export const activeMembers = ({ members }: { members: Member[] }) => members.filter(({ isDeleting }) => !isDeleting);
export const outdatedMembers = (pool: { members: Member[] }) => activeMembers(pool).filter((one) => !one.isUpToDate);

/** Machines are compared by UID, because a replacement may reuse a name and an address. */
export const findMember = ({ members }: Pool, machine?: { uid: string }) =>
  members.find(({ uid }) => uid === machine?.uid);

/** Says whether Casement has set the strategy OnDelete, under which Cluster API replaces no machine by itself. */
const isRolloutManaged = (pool: Pool) =>
  pool.rolloutState.restore !== undefined && strategyType(pool.deployment) === 'OnDelete';

/**
 * Says whether something has lowered replicas during Casement's surge. Cluster API then deletes a machine without a
 * slot, so the surge must not be repeated. An autoscaler is exempt, because it removes only idle machines.
 */
const isSurgeUndone = ({ rolloutState, size, isAutoscaled }: Pool) =>
  size < (rolloutState.surgedTo ?? 0) && !isAutoscaled;

/** Says whether the MachineDeployment must be patched before its machines can be replaced with the target revision. */
export const needsRepointing = (pool: Pool, target: TemplateRevision) =>
  !isSameRevision(pool.revision, target) || (pool.hasOldMachines && (!isRolloutManaged(pool) || isSurgeUndone(pool)));
