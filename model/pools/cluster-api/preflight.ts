// The checks that run before a pool is changed, and again before each deletion. Cluster API runs its own preflight
// checks only when it creates a machine, which is too late to keep the old one.

import semver from 'semver';
import { compareVersions, kubeletSkew } from '../../api/versions.js';
import type { ReasonAndMessage } from '../../contract/progress.js';
import type { KubeObject } from '../../kubernetes/objects.js';
import { listAt, textAt, valueAt } from '../fields.js';
import type { Pool } from '../pool.js';
import {
  AUTOSCALER_ANNOTATION,
  BOOTSTRAP_GROUP,
  PAUSED_ANNOTATION,
  refGroup,
  type CapiCluster,
  type CapiMachine,
  type ObjectRef,
  type TemplateRevision,
} from './objects.js';

const TOPOLOGY_LABEL = 'topology.cluster.x-k8s.io/owned';
const UPGRADE_STEP_ANNOTATION = 'topology.internal.cluster.x-k8s.io/upgrade-step';
const SKIP_CHECKS_ANNOTATION = 'machineset.cluster.x-k8s.io/skip-preflight-checks';

export interface ControlPlane {
  cluster?: CapiCluster;
  /** The object that the Cluster's `controlPlaneRef` names, if there is one. */
  object?: KubeObject;
  /** The version of the API server that the nodes join. */
  serverVersion: string;
}

type Pausable = KubeObject & { spec?: object };

const isPaused = (object?: Pausable) =>
  valueAt(object, 'spec.paused') === true || object?.metadata.annotations?.[PAUSED_ANNOTATION] !== undefined;

/** Reports the first paused object. While it is paused, Cluster API would not delete or replace the machine. */
export function findPause(
  {
    cluster,
    deployment,
    currentSet,
    oldSets = [],
  }: Partial<Pick<Pool, 'cluster' | 'deployment' | 'currentSet' | 'oldSets'>>,
  machineToDelete?: CapiMachine,
  infraMachine?: Pausable,
): ReasonAndMessage | undefined {
  const objects = {
    Cluster: [cluster],
    MachineDeployment: [deployment],
    MachineSet: [currentSet, ...oldSets],
    Machine: [machineToDelete],
    [infraMachine?.kind ?? 'Server']: [infraMachine],
  };
  const [what] = Object.entries(objects).flatMap(([kind, all]: [string, (Pausable | undefined)[]]) =>
    all.filter(isPaused).map((object) => `${kind} ${object?.metadata.name ?? ''}`),
  );
  if (!what) return undefined;
  return {
    reason: 'ClusterApiPaused',
    message: `${what} is paused. To continue, unset its spec.paused or remove its annotation ${PAUSED_ANNOTATION}`,
  };
}

export function midRolloutError({ name }: Pool): ReasonAndMessage {
  const remedy = `First finish it ("casement pool upgrade ${name}") or undo it ("casement pool rollback ${name}").`;
  return {
    reason: 'MidRollout',
    message: `${name} cannot scale down during a rollout, because Cluster API would choose the machine itself. ${remedy}`,
  };
}

/** Returns the reason why Casement must not change this MachineDeployment, if there is one. */
export function checkMayChange({ name, cluster, deployment: { metadata } }: Pool): ReasonAndMessage | undefined {
  if (cluster?.metadata.deletionTimestamp)
    return {
      reason: 'PoolDeleted',
      message: `Cluster ${cluster.metadata.name} is being deleted, so Casement does not change the pool.`,
    };
  if (metadata.deletionTimestamp)
    return {
      reason: 'PoolDeleted',
      message: `MachineDeployment ${name} is being deleted, so Casement does not change the pool.`,
    };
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

const minorVersion = (version?: string) => semver.coerce(version)?.minor ?? NaN;

function checkKubeletSkew(version: string | undefined, serverVersion: string) {
  const skew = kubeletSkew(version, serverVersion);
  if (skew === 'tooNew') return 'a kubelet must not be newer than the control plane. Upgrade the control plane first';
  return skew && 'a kubelet may be three minor versions behind at most. Name a later version';
}

const isKubeadm = (bootstrap?: ObjectRef) =>
  bootstrap?.kind === 'KubeadmConfigTemplate' && refGroup(bootstrap) === BOOTSTRAP_GROUP;

/** Runs each of Cluster API's version checks. A check that fails has its rule and remedy as its value. */
function versionChecks({ version, bootstrap }: TemplateRevision, { cluster, object, serverVersion }: ControlPlane) {
  const declared = textAt(object, 'spec.version');
  const or = (check: string) => `or annotate the deployment with ${SKIP_CHECKS_ANNOTATION}=${check}`;
  return {
    KubernetesVersionSkew: checkKubeletSkew(version, declared ?? serverVersion),
    ...(declared &&
      version && {
        ControlPlaneVersionSkew:
          !!cluster?.spec?.topology &&
          version !== declared &&
          `in a cluster with a ClusterClass, Cluster API creates machines only at exactly that version. Upgrade the pool to ${declared}, ${or('ControlPlaneVersionSkew')}`,
        KubeadmVersionSkew:
          isKubeadm(bootstrap) &&
          minorVersion(declared) !== minorVersion(version) &&
          `kubeadm joins only a control plane of the same minor version. Upgrade the pool to v1.${minorVersion(declared)}, ${or('KubeadmVersionSkew')}`,
      }),
  };
}

/** Returns the version rule that would keep a machine of this revision from joining, if there is one. */
export function checkVersionSkew(
  deployment: KubeObject,
  revision: TemplateRevision,
  controlPlane: ControlPlane,
): ReasonAndMessage | undefined {
  const [rule] = Object.entries(versionChecks(revision, controlPlane)).flatMap(([check, broken]) =>
    broken && !skips(deployment, check) ? broken : [],
  );
  if (!rule) return undefined;
  const theirs = textAt(controlPlane.object, 'spec.version') ?? controlPlane.serverVersion;
  return {
    reason: 'VersionSkew',
    message: `A machine at ${revision.version ?? ''} cannot join the control plane at ${theirs}: ${rule}.`,
  };
}

/**
 * Says whether the whole control plane runs at least this version. One without a version is still provisioning. A new
 * build of the same version, such as +rke2r2, counts as an upgrade.
 */
function hasReached(object: KubeObject | undefined, wanted: string): boolean {
  const listed = listAt(object, 'status.versions').map((entry) => textAt(entry, 'version'));
  const present = listed.length > 0 ? listed : [textAt(object, 'status.version')];
  const parse = (version?: string) => semver.coerce(version, { includePrerelease: true });
  const goal = parse(wanted);
  return present.map(parse).every((one) => one && goal && (one.compare(goal) || one.compareBuild(goal)) >= 0);
}

/**
 * Returns the version that a ClusterClass topology has not yet given to its control plane. An upgrade may pass through
 * intermediate versions.
 */
function pendingVersion({ cluster }: ControlPlane, declared: string): string | undefined {
  const final = cluster?.spec?.topology?.version;
  return final === declared || cluster?.metadata.annotations?.[UPGRADE_STEP_ANNOTATION] === declared
    ? undefined
    : final;
}

/** Returns a wait while the control plane is provisioning or upgrading. Cluster API creates no machine in that time. */
export function checkControlPlaneStable(
  deployment: KubeObject,
  controlPlane: ControlPlane,
): ReasonAndMessage | undefined {
  const declared = textAt(controlPlane.object, 'spec.version');
  if (!declared || skips(deployment, 'ControlPlaneIsStable')) return undefined;
  const awaited = hasReached(controlPlane.object, declared) ? pendingVersion(controlPlane, declared) : declared;
  if (!awaited) return undefined;
  return { reason: 'ControlPlaneUnstable', message: `Waiting for the control plane to reach ${awaited}` };
}

export function checkDowngrade(pool: Pool, { version }: TemplateRevision): ReasonAndMessage | undefined {
  const running = pool.members.flatMap(({ node, machine }) => (node && machine.spec.version) ?? []);
  const newer = running.find((theirs) => compareVersions(version, theirs) < 0);
  if (!newer) return undefined;
  const message = `${version ?? ''} is older than the ${newer} that nodes of ${pool.name} run. To downgrade them, add --allow-downgrade.`;
  return { reason: 'DowngradeNeedsConsent', message };
}
