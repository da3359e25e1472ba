import semver from 'semver';
import { z } from 'zod';
import type { Notice } from '../contract/progress.js';

/** Kubernetes supports a kubelet this many minor versions behind its API server, and none ahead. */
const MOST_MINORS_BEHIND = 3;

export const VersionsSchema = z.object({
  kubernetesVersion: z.string().optional(),
  containerdVersion: z.string().optional(),
});

export type Versions = z.infer<typeof VersionsSchema>;

/** Negative if `a` is older; 0 if either is unknown. Suffixes such as +k3s1 do not count. */
export function compareVersions(a: string | undefined, b: string | undefined): number {
  const [left, right] = [semver.coerce(a), semver.coerce(b)];
  return left && right ? semver.compare(left, right) : 0;
}

export function newestOf(all: Versions[]): Versions {
  const newest = (part: keyof Versions) =>
    all
      .flatMap((one) => one[part] ?? [])
      .sort(compareVersions)
      .at(-1);
  return { kubernetesVersion: newest('kubernetesVersion'), containerdVersion: newest('containerdVersion') };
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
