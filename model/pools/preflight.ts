// What must hold before a pool is changed, and again before each deletion: Cluster API checks only when it creates.

import semver from 'semver';
import { compareVersions } from '../api/versions.js';
import type { Notice } from '../contract/progress.js';
import type { KubeObject } from '../kubernetes/objects.js';
import {
  AUTOSCALER_ANNOTATION,
  BOOTSTRAP_GROUP,
  groupOf,
  PAUSED_ANNOTATION,
  type CapiCluster,
  type Machine,
  type Revision,
} from './cluster-api.js';
import { listAt, textAt, valueAt } from './fields.js';
import type { Pool } from './pool.js';

const MOST_MINORS_BEHIND = 3;
const TOPOLOGY_LABEL = 'topology.cluster.x-k8s.io/owned';
const UPGRADE_STEP_ANNOTATION = 'topology.internal.cluster.x-k8s.io/upgrade-step';
const SKIP_CHECKS_ANNOTATION = 'machineset.cluster.x-k8s.io/skip-preflight-checks';

export interface ControlPlane {
  cluster?: CapiCluster;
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
  server?: Pausable,
): Notice | undefined {
  const objects = {
    Cluster: [cluster],
    MachineDeployment: [deployment],
    MachineSet: [currentSet, ...oldSets],
    Machine: [victim],
    [server?.kind ?? 'Server']: [server],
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
export function refusalOf({ name, cluster, deployment: { metadata } }: Pool): Notice | undefined {
  if (cluster?.metadata.deletionTimestamp)
    return { reason: 'PoolDeleted', message: `Cluster ${cluster.metadata.name} is being deleted.` };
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

function kubeletSkewOf(behind: number) {
  if (behind < 0) return 'a kubelet may not be ahead of it. Upgrade the control plane first';
  return behind > MOST_MINORS_BEHIND && 'a kubelet may be three minor versions behind at most. Name a later version';
}

/** The rule that a machine of this revision would break, by the name of Cluster API's check. */
function skewsOf({ version, bootstrap }: Revision, { cluster, object, serverVersion }: ControlPlane) {
  const declared = textAt(object, 'spec.version');
  const behind = minorOf(declared ?? serverVersion) - minorOf(version);
  const isKubeadm = bootstrap?.kind === 'KubeadmConfigTemplate' && groupOf(bootstrap) === BOOTSTRAP_GROUP;
  const or = (check: string) => `or annotate the deployment with ${SKIP_CHECKS_ANNOTATION}=${check}`;
  return {
    KubernetesVersionSkew: kubeletSkewOf(behind),
    ...(declared &&
      version && {
        ControlPlaneVersionSkew:
          !!cluster?.spec?.topology &&
          version !== declared &&
          `in a cluster with a ClusterClass, Cluster API makes machines only of exactly that version. Upgrade the pool to ${declared}, ${or('ControlPlaneVersionSkew')}`,
        KubeadmVersionSkew:
          isKubeadm &&
          behind !== 0 &&
          `kubeadm joins only its own minor version. Upgrade the pool to v1.${minorOf(declared)}, ${or('KubeadmVersionSkew')}`,
      }),
  };
}

/** Why no machine of this revision could join. */
export function skewOf(deployment: KubeObject, revision: Revision, plane: ControlPlane): Notice | undefined {
  const [rule] = Object.entries(skewsOf(revision, plane)).flatMap(([check, broken]) =>
    broken && !skips(deployment, check) ? broken : [],
  );
  if (!rule) return undefined;
  const theirs = textAt(plane.object, 'spec.version') ?? plane.serverVersion;
  return {
    reason: 'VersionSkew',
    message: `No machine of ${revision.version ?? ''} could join a control plane of ${theirs}: ${rule}.`,
  };
}

/** A control plane with no version yet is provisioning. Another build of one version, such as +rke2r2, is an upgrade too. */
function hasReached(object: KubeObject | undefined, wanted: string): boolean {
  const listed = listAt(object, 'status.versions').map((entry) => textAt(entry, 'version'));
  const present = listed.length > 0 ? listed : [textAt(object, 'status.version')];
  const parse = (version?: string) => semver.coerce(version, { includePrerelease: true });
  const goal = parse(wanted);
  return present.map(parse).every((one) => one && goal && (one.compare(goal) || one.compareBuild(goal)) >= 0);
}

/** The version that a ClusterClass topology has yet to give its control plane. An upgrade may go through steps. */
function pendingVersionOf({ cluster }: ControlPlane, declared: string): string | undefined {
  const final = cluster?.spec?.topology?.version;
  return final === declared || cluster?.metadata.annotations?.[UPGRADE_STEP_ANNOTATION] === declared
    ? undefined
    : final;
}

/** Cluster API makes no machine meanwhile. */
export function instabilityOf(deployment: KubeObject, plane: ControlPlane): Notice | undefined {
  const declared = textAt(plane.object, 'spec.version');
  if (!declared || skips(deployment, 'ControlPlaneIsStable')) return undefined;
  const awaited = hasReached(plane.object, declared) ? pendingVersionOf(plane, declared) : declared;
  if (!awaited) return undefined;
  return { reason: 'ControlPlaneUnstable', message: `Waiting for the control plane to reach ${awaited}` };
}

export function downgradeOf(pool: Pool, { version }: Revision): Notice | undefined {
  const running = pool.members.flatMap(({ node, machine }) => (node && machine.spec.version) ?? []);
  const newer = running.find((theirs) => compareVersions(version, theirs) < 0);
  if (!newer) return undefined;
  const message = `${version ?? ''} is older than the ${newer} that nodes of ${pool.name} run. --allow-downgrade allows that.`;
  return { reason: 'DowngradeNeedsConsent', message };
}
