// A snapshot of a pool: its MachineDeployment, and the state of each of its machines.

import { compareVersions } from '../api/versions.js';
import { isCordoned } from '../kubernetes/node.js';
import { isReady, type KubeObject, type Node, type Pod } from '../kubernetes/objects.js';
import { isAvailable } from './cluster-api/availability.js';
import {
  AUTOSCALER_ANNOTATION,
  DELETE_MACHINE_ANNOTATION,
  fieldPaths,
  isSameRevision,
  NO_CREATE_ANNOTATION,
  strategyType,
  templateRevision,
  type CapiCluster,
  type CapiMachine,
  type Conditioned,
  type MachineGroup,
  type TemplateRevision,
} from './cluster-api/objects.js';
import { textAt, type Manifest } from './fields.js';
import { ownWorkerOn, type OwnWorker } from './own-worker.js';
import { readRolloutState, type RolloutState } from './record.js';

const UNINITIALIZED_TAINTS = ['node.cluster.x-k8s.io/uninitialized', 'node.cloudprovider.kubernetes.io/uninitialized'];

/** One machine of a pool: its Machine, its Node, and what follows from them. */
export interface Member {
  name: string;
  uid: string;
  machine: CapiMachine;
  node?: Node;
  /** Set if one of Casement's own workers runs on its Node. */
  ownWorker?: OwnWorker;
  /** The infrastructure machine, such as an HCSMachine. It is read only for a machine that does not work. */
  infraMachine?: Conditioned;
  /** The revision of its MachineSet. */
  revision: TemplateRevision;
  /** Its machine template, which is read with `infraMachine` to hide the password that a message may quote. */
  template?: Manifest;
  isUpToDate: boolean;
  isDeleting: boolean;
  /** Its Node is Ready, its readiness gates are met, and `minReadySeconds` has passed. */
  isAvailable: boolean;
  /** It is available, and its Node is initialised and runs the machine's version. */
  works: boolean;
}

export interface Pool {
  name: string;
  deployment: MachineGroup;
  cluster?: CapiCluster;
  /** How many machines it is to have when no rollout is open. */
  replicas: number;
  /** The deployment's `spec.replicas`, which is one more during Casement's surge. */
  size: number;
  revision: TemplateRevision;
  /** The current machine template, which is read to hide the password that a message may quote. */
  template?: Manifest;
  rolloutState: RolloutState;
  /** The MachineSet of the current template, once Cluster API has created it. */
  currentSet?: MachineGroup;
  /** The other MachineSets that still have replicas. */
  oldSets: MachineGroup[];
  members: Member[];
}

export interface PoolObjects {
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

export const createdAt = ({ metadata }: KubeObject) => Date.parse(metadata.creationTimestamp ?? '') || 0;

/**
 * Finds a Machine's Node by name and provider ID. The name is not enough: a replacement may reuse it, and another
 * cluster may have it too.
 */
export function findNode({ spec, status }: CapiMachine, nodes: Node[]): Node | undefined {
  return nodes.find(
    (node) => node.metadata.name === status?.nodeRef?.name && node.spec?.providerID === spec.providerID,
  );
}

/**
 * Finds the current MachineSet as Cluster API does: of those with the deployment's template, the largest, and then the
 * oldest.
 */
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

function machineState(machine: CapiMachine, objects: PoolObjects) {
  const node = findNode(machine, objects.nodes);
  const isDeleting = machine.metadata.deletionTimestamp !== undefined;
  const available = node !== undefined && !isDeleting && isReady(node) && isAvailable(machine, node, objects);
  const works = available && isInitialized(node) && !runsOtherVersion(machine, node);
  const ownWorker = node && ownWorkerOn(node, objects.nodes, objects.workers ?? []);
  return { node, ownWorker, isDeleting, isAvailable: available, works };
}

export function buildPool(objects: PoolObjects): Pool {
  const { deployment, cluster, machines } = objects;
  const sets = objects.sets.filter((set) => isOwnedBy(set, deployment));
  const currentSet = findCurrentSet(objects, sets);
  const members = machines.flatMap((machine): Member[] => {
    const { name, uid = '' } = machine.metadata;
    const set = sets.find((one) => isOwnedBy(machine, one));
    if (!set) return [];
    return [
      {
        name,
        uid,
        machine,
        revision: templateRevision(set),
        isUpToDate: set === currentSet,
        ...machineState(machine, objects),
      },
    ];
  });
  const [rolloutState, size] = [readRolloutState(deployment), deployment.spec.replicas ?? 1];
  return {
    name: deployment.metadata.name,
    deployment,
    cluster,
    replicas: rolloutState.surgedTo === size ? size - 1 : size,
    size,
    revision: templateRevision(deployment),
    rolloutState,
    currentSet,
    oldSets: sets.filter((set) => set !== currentSet && (set.spec.replicas ?? 0) > 0),
    members,
  };
}

export const isDown = ({ node }: Member) => !isReady(node);
export const isInService = ({ works: isWorking, node }: Member) => isWorking && node !== undefined && !isCordoned(node);
export const isMarkedForDeletion = ({ machine }: Member) =>
  machine.metadata.annotations?.[DELETE_MACHINE_ANNOTATION] !== undefined;

/** Returns the machines that are not being deleted. */
export const activeMembers = ({ members }: Pool) => members.filter(({ isDeleting }) => !isDeleting);
export const outdatedMembers = (pool: Pool) => activeMembers(pool).filter(({ isUpToDate }) => !isUpToDate);

export const hasOldMachines = (pool: Pool) => outdatedMembers(pool).length > 0 || pool.oldSets.length > 0;
export const isMidRollout = (pool: Pool) => pool.rolloutState.restore !== undefined || hasOldMachines(pool);

/** Says whether Casement has set the strategy OnDelete, under which Cluster API replaces no machine by itself. */
const isRolloutManaged = (pool: Pool) =>
  pool.rolloutState.restore !== undefined && strategyType(pool.deployment) === 'OnDelete';

/**
 * Says whether something has lowered replicas during Casement's surge. Cluster API then deletes a machine without a
 * slot, so the surge must not be repeated. An autoscaler is exempt, because it removes only idle machines.
 */
const isSurgeUndone = ({ rolloutState, size, deployment }: Pool) =>
  size < (rolloutState.surgedTo ?? 0) && deployment.metadata.annotations?.[AUTOSCALER_ANNOTATION] === undefined;

/** Says whether the MachineDeployment must be patched before its machines can be replaced with the target revision. */
export const needsRepointing = (pool: Pool, target: TemplateRevision) =>
  !isSameRevision(pool.revision, target) || (hasOldMachines(pool) && (!isRolloutManaged(pool) || isSurgeUndone(pool)));

/** Says whether Cluster API's controller has seen the latest spec of the MachineDeployment. */
export const isObserved = ({ deployment: { metadata, status } }: Pool) =>
  (status?.observedGeneration ?? 0) >= (metadata.generation ?? 0);

/**
 * Says whether only the current MachineSet creates machines. Until then, a deleted machine could be replaced from the
 * old template, or not at all.
 */
export function areSetsReady(pool: Pool): boolean {
  const createsNone = ({ metadata }: MachineGroup) => metadata.annotations?.[NO_CREATE_ANNOTATION] === 'true';
  return !!pool.currentSet && !createsNone(pool.currentSet) && pool.oldSets.every(createsNone);
}
