import semver from 'semver';
import type { Notice } from './progress.js';

/** Kubernetes supports a kubelet this many minor versions behind its API server, and none ahead. */
const MOST_MINORS_BEHIND = 3;

export interface Versions {
  kubernetesVersion?: string;
  containerdVersion?: string;
}

/** Negative if `a` is older; 0 if either is unknown. Suffixes such as +k3s1 do not count. */
export function compareVersions(a: string | undefined, b: string | undefined): number {
  const [left, right] = [semver.coerce(a), semver.coerce(b)];
  return left && right ? semver.compare(left, right) : 0;
}

export function isDowngrade(from: Versions, to: Versions): boolean {
  return (['kubernetesVersion', 'containerdVersion'] as const).some(
    (part) => compareVersions(to[part], from[part]) < 0,
  );
}

export function skewOf(
  { name, kubernetesVersion }: Versions & { name: string },
  serverVersion: string,
): Notice | undefined {
  const [kubelet, server] = [semver.coerce(kubernetesVersion), semver.coerce(serverVersion)];
  if (!kubelet || !server) return undefined;
  const behind = server.minor - kubelet.minor;
  if (kubelet.major === server.major && behind >= 0 && behind <= MOST_MINORS_BEHIND) return undefined;
  const allowed = `${server.major}.${server.minor - MOST_MINORS_BEHIND} to ${server.major}.${server.minor}`;
  const remedy = behind < 0 ? 'Upgrade the control plane first, or name another release.' : 'Name a later release.';
  const message = `Release ${name} has kubelet ${kubelet.version}, but API server ${server.version} supports ${allowed}.`;
  return { reason: 'VersionSkew', message: `${message} ${remedy}` };
}
