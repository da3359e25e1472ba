import semver from 'semver';
import { CORE_GROUP } from '../kinds.js';
import type { Cluster, ControlPlane, MachineSet } from '../objects.js';

const SKIP = `machineset.${CORE_GROUP}/skip-preflight-checks`;
const MOST_MINORS_BEHIND = 3;

/** Lists the preflight checks that keep the MachineSet from creating a Machine. They never delay a deletion. */
export function preflightFailures(set: MachineSet, cluster: Cluster, controlPlane: ControlPlane | undefined): string[] {
  const skipped = (set.metadata.annotations?.[SKIP] ?? '').split(',').map((name) => name.trim());
  if (!controlPlane || skipped.includes('All')) return [];
  return Object.entries(checks(set, cluster, controlPlane)).flatMap(([check, failure]) =>
    failure && !skipped.includes(check) ? [`${failure} ("${check}" preflight check failed)`] : [],
  );
}

function instability({ metadata, spec, status }: ControlPlane, wanted = spec.version) {
  const name = `KubeadmControlPlane ${metadata.name}`;
  if (wanted !== spec.version) return `${name} has a pending version upgrade to ${wanted}`;
  return semver.gt(spec.version, status?.version ?? '0.0.0') && `${name} is upgrading`;
}

function checks(set: MachineSet, { spec: { topology } }: Cluster, controlPlane: ControlPlane) {
  const { spec } = controlPlane;
  const { version = spec.version, bootstrap } = set.spec.template.spec;
  const behind = semver.minor(spec.version) - semver.minor(version);
  const versions = `MachineSet version (${version}) and ControlPlane version (${spec.version})`;
  return {
    ControlPlaneIsStable: instability(controlPlane, topology?.version),
    ControlPlaneVersionSkew: topology !== undefined && version !== spec.version && `${versions} are not yet the same`,
    KubernetesVersionSkew:
      (behind < 0 || behind > MOST_MINORS_BEHIND) && `${versions} break Kubernetes' version skew policy`,
    KubeadmVersionSkew:
      bootstrap.configRef?.kind === 'KubeadmConfigTemplate' && behind !== 0 && `${versions} are of different minors`,
  };
}
