// What must hold before a pool is changed, and again before each deletion: Cluster API checks only when it creates.

import semver from 'semver';
import type { KubeObject } from '../kube-objects.js';
import type { Notice } from '../progress.js';
import { compareVersions } from '../versions.js';
import { PAUSED_ANNOTATION, type Machine, type Revision } from './cluster-api.js';
import { textAt, valueAt } from './fields.js';
import type { Pool } from './pool.js';

const MOST_MINORS_BEHIND = 3;
const TOPOLOGY_LABEL = 'topology.cluster.x-k8s.io/owned';
const SKIP_CHECKS_ANNOTATION = 'machineset.cluster.x-k8s.io/skip-preflight-checks';
const AUTOSCALER_ANNOTATION = 'cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size';

export interface ControlPlane {
  /** The object that the Cluster refers to, if it does. */
  object?: KubeObject;
  /** Of the API server that the nodes join. */
  serverVersion: string;
}

type Pausable = KubeObject & { spec?: object };

const isPaused = (object?: Pausable) =>
  valueAt(object, 'spec.paused') === true || object?.metadata.annotations?.[PAUSED_ANNOTATION] !== undefined;

/** Cluster API would not carry out a deletion, or not make up for it. */
export function pauseOf(
  {
    cluster,
    deployment,
    currentSet,
    oldSets = [],
  }: Partial<Pick<Pool, 'cluster' | 'deployment' | 'currentSet' | 'oldSets'>>,
  victim?: Machine,
): Notice | undefined {
  const objects = {
    Cluster: [cluster],
    MachineDeployment: [deployment],
    MachineSet: [currentSet, ...oldSets],
    Machine: [victim],
  };
  const [what] = Object.entries(objects).flatMap(([kind, all]: [string, (Pausable | undefined)[]]) =>
    all.filter(isPaused).map((object) => `${kind} ${object?.metadata.name ?? ''}`),
  );
  if (!what) return undefined;
  return {
    reason: 'ClusterApiPaused',
    message: `${what} is paused, by spec.paused or ${PAUSED_ANNOTATION}, until that is unset`,
  };
}

export function midRollout({ name }: Pool): Notice {
  const remedy = `First finish it ("casement pool upgrade ${name}") or undo it ("casement pool rollback ${name}").`;
  return {
    reason: 'MidRollout',
    message: `${name} is in mid-rollout, when Cluster API would choose the machine itself. ${remedy}`,
  };
}

/** Why Casement must leave this deployment alone. */
export function refusalOf({ name, deployment: { metadata } }: Pool): Notice | undefined {
  if (metadata.deletionTimestamp)
    return { reason: 'PoolDeleted', message: `MachineDeployment ${name} is being deleted.` };
  if (metadata.labels?.[TOPOLOGY_LABEL] === undefined) return undefined;
  const message = `${name} belongs to its Cluster's topology, which would undo any change. Edit spec.topology of the Cluster.`;
  return { reason: 'OwnedByTopology', message };
}

export function autoscalerWarnings({ name, deployment }: Pool): string[] {
  if (deployment.metadata.annotations?.[AUTOSCALER_ANNOTATION] === undefined) return [];
  return [`The cluster autoscaler may resize ${name} at any time, and does not ask for a slot.`];
}

function skips({ metadata }: KubeObject, check: string): boolean {
  const skipped = (metadata.annotations?.[SKIP_CHECKS_ANNOTATION] ?? '').split(',').map((name) => name.trim());
  return skipped.includes('All') || skipped.includes(check);
}

const minorOf = (version?: string) => semver.coerce(version)?.minor ?? NaN;

/** Why no machine of this revision could join. */
export function skewOf(deployment: KubeObject, revision: Revision, plane: ControlPlane): Notice | undefined {
  const declared = textAt(plane.object, 'spec.version');
  const theirs = declared ?? plane.serverVersion;
  const behind = minorOf(theirs) - minorOf(revision.version);
  const refuse = (rule: string) => ({
    reason: 'VersionSkew',
    message: `No machine of ${revision.version ?? ''} could join a control plane of ${theirs}: ${rule}.`,
  });
  if (!skips(deployment, 'KubernetesVersionSkew')) {
    if (behind < 0) return refuse('a kubelet may not be ahead of it. Upgrade the control plane first');
    if (behind > MOST_MINORS_BEHIND)
      return refuse('a kubelet may be three minor versions behind at most. Name a later version');
  }
  const isKubeadm = declared !== undefined && revision.bootstrap?.kind === 'KubeadmConfigTemplate';
  if (!isKubeadm || !behind || skips(deployment, 'KubeadmVersionSkew')) return undefined;
  const override = `or annotate the deployment with ${SKIP_CHECKS_ANNOTATION}=KubeadmVersionSkew`;
  return refuse(`kubeadm joins only its own minor version. Upgrade the pool to v1.${minorOf(theirs)}, ${override}`);
}

/** Cluster API makes no machine meanwhile. */
export function instabilityOf(deployment: KubeObject, { object }: ControlPlane): Notice | undefined {
  const [wanted, present] = [textAt(object, 'spec.version'), textAt(object, 'status.version')];
  if (!wanted || (present && compareVersions(present, wanted) >= 0) || skips(deployment, 'ControlPlaneIsStable'))
    return undefined;
  return { reason: 'ControlPlaneUnstable', message: `Waiting for the control plane to reach ${wanted}` };
}

export function downgradeOf(pool: Pool, { version }: Revision): Notice | undefined {
  const running = pool.members.flatMap(({ node, machine }) => (node && machine.spec.version) ?? []);
  const newer = running.find((theirs) => compareVersions(version, theirs) < 0);
  if (!newer) return undefined;
  const message = `${version ?? ''} is older than the ${newer} that nodes of ${pool.name} run. --allow-downgrade allows that.`;
  return { reason: 'DowngradeNeedsConsent', message };
}
