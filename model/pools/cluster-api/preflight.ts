// The checks that run before a pool is changed, and again before each deletion. Cluster API runs its own preflight
// checks only when it creates a machine, which is too late to keep the old one.

import semver from 'semver';
import { compareVersions, kubeletSkew } from '../../api/versions.js';
import type { ReasonAndMessage } from '../../contract/progress.js';
import type { KubeObject } from '../../kubernetes/objects.js';
import { listAt, textAt, valueAt } from '../fields.js';
import type { Member, Pool } from '../pool.js';
import { BOOTSTRAP_GROUP, refGroup, type CapiCluster, type ObjectRef, type TemplateRevision } from './objects.js';

export const PAUSED_ANNOTATION = 'cluster.x-k8s.io/paused';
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

/** While an object is paused, Cluster API would not delete or replace the machine. */
export function checkPaused(kind: string, object?: KubeObject): ReasonAndMessage | undefined {
  const isAnnotated = object?.metadata.annotations?.[PAUSED_ANNOTATION] !== undefined;
  if (!object || (!isAnnotated && valueAt(object, 'spec.paused') !== true)) return undefined;
  const message = `${kind} ${object.metadata.name} is paused. To continue, unset its spec.paused or remove its annotation ${PAUSED_ANNOTATION}`;
  return { reason: 'ClusterApiPaused', message };
}

export const findPause = ({ cluster, deployment, currentSet, oldSets = [] }: Partial<Pool>, member?: Member) =>
  checkPaused('Cluster', cluster) ??
  checkPaused('MachineDeployment', deployment) ??
  [currentSet, ...oldSets].map((set) => checkPaused('MachineSet', set)).find(Boolean) ??
  checkPaused('Machine', member?.machine);

export function midRolloutError({ name }: Pool): ReasonAndMessage {
  const remedy = `First finish it ("casement pool upgrade ${name}") or undo it ("casement pool rollback ${name}").`;
  const message = `${name} cannot scale down during a rollout, because Cluster API would choose the machine itself. ${remedy}`;
  return { reason: 'MidRollout', message };
}

export function checkMayChange({ name, cluster, deployment: { metadata } }: Pool): ReasonAndMessage | undefined {
  const deleted = (object: string) => `${object} is being deleted, so Casement does not change the pool.`;
  if (cluster?.metadata.deletionTimestamp)
    return { reason: 'PoolDeleted', message: deleted(`Cluster ${cluster.metadata.name}`) };
  if (metadata.deletionTimestamp) return { reason: 'PoolDeleted', message: deleted(`MachineDeployment ${name}`) };
  if (metadata.labels?.[TOPOLOGY_LABEL] === undefined) return undefined;
  const message = `${name} belongs to its Cluster's topology, which would undo any change. Edit spec.topology of the Cluster.`;
  return { reason: 'OwnedByTopology', message };
}

function skips({ metadata }: KubeObject, check: string): boolean {
  const skipped = (metadata.annotations?.[SKIP_CHECKS_ANNOTATION] ?? '').split(',').map((name) => name.trim());
  return skipped.includes('All') || skipped.includes(check);
}

const minorVersion = (version?: string) => semver.coerce(version)?.minor ?? NaN;
const isKubeadm = (ref?: ObjectRef) => ref?.kind === 'KubeadmConfigTemplate' && refGroup(ref) === BOOTSTRAP_GROUP;

const KUBELET_RULES = {
  tooNew: 'a kubelet must not be newer than the control plane. Upgrade the control plane first',
  tooOld: 'a kubelet may be three minor versions behind at most. Name a later version',
};

/** Applies the two rules that only a control plane with a declared version has. */
function brokenControlPlaneRule(deployment: KubeObject, revision: TemplateRevision, { cluster, object }: ControlPlane) {
  const { version, bootstrap } = revision;
  const declared = textAt(object, 'spec.version');
  if (!declared || !version) return undefined;
  const orSkip = `or annotate the deployment with ${SKIP_CHECKS_ANNOTATION}`;
  if (cluster?.spec?.topology && version !== declared && !skips(deployment, 'ControlPlaneVersionSkew'))
    return `in a cluster with a ClusterClass, Cluster API creates machines only at exactly that version. Upgrade the pool to ${declared}, ${orSkip}=ControlPlaneVersionSkew`;
  const isOtherMinor = minorVersion(declared) !== minorVersion(version);
  if (isKubeadm(bootstrap) && isOtherMinor && !skips(deployment, 'KubeadmVersionSkew'))
    return `kubeadm joins only a control plane of the same minor version. Upgrade the pool to v1.${minorVersion(declared)}, ${orSkip}=KubeadmVersionSkew`;
  return undefined;
}

/** Returns the version rule that would keep a machine of this revision from joining, if there is one. */
export function checkVersionSkew(deployment: KubeObject, revision: TemplateRevision, controlPlane: ControlPlane) {
  const theirs = textAt(controlPlane.object, 'spec.version') ?? controlPlane.serverVersion;
  const skew = !skips(deployment, 'KubernetesVersionSkew') && kubeletSkew(revision.version, theirs);
  const rule = skew ? KUBELET_RULES[skew] : brokenControlPlaneRule(deployment, revision, controlPlane);
  if (!rule) return undefined;
  const message = `A machine at ${revision.version ?? ''} cannot join the control plane at ${theirs}: ${rule}.`;
  return { reason: 'VersionSkew', message } satisfies ReasonAndMessage;
}

/**
 * Says whether the whole control plane runs at least this version. One without a version is still provisioning. A new
 * build of the same version, such as +rke2r2, counts as an upgrade.
 */
function hasReached(object: KubeObject | undefined, wanted: string): boolean {
  const listed = listAt(object, 'status.versions').map((entry) => textAt(entry, 'version'));
  const present = listed.length > 0 ? listed : [textAt(object, 'status.version')];
  const parse = (version?: string) => semver.coerce(version, { includePrerelease: true });
  const least = parse(wanted);
  return present.map(parse).every((one) => one && least && (one.compare(least) || one.compareBuild(least)) >= 0);
}

/** Returns the version that a ClusterClass topology has not yet given to its control plane, which may take steps. */
function pendingVersion({ cluster }: ControlPlane, declared: string): string | undefined {
  const final = cluster?.spec?.topology?.version;
  const step = cluster?.metadata.annotations?.[UPGRADE_STEP_ANNOTATION];
  return [final, step].includes(declared) ? undefined : final;
}

/** Returns a wait while the control plane is provisioning or upgrading. Cluster API creates no machine in that time. */
export function checkControlPlaneStable(deployment: KubeObject, plane: ControlPlane): ReasonAndMessage | undefined {
  const declared = textAt(plane.object, 'spec.version');
  if (!declared || skips(deployment, 'ControlPlaneIsStable')) return undefined;
  const awaited = hasReached(plane.object, declared) ? pendingVersion(plane, declared) : declared;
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
