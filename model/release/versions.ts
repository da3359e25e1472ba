import semver from 'semver';
import type { ReleaseSpec } from '../api/release.js';
import { CasementError } from '../util/errors.js';
import { fingerprint } from '../util/hash.js';

export type ReleaseVersions = Omit<ReleaseSpec, 'artifacts'>;

/**
 * The long-term line, supported until April 2028. The lines that the table below lists for older Kubernetes have
 * reached end of life, except 2.0, which cannot log in to a token registry with the fleet's pull secret.
 */
const DEFAULT_CONTAINERD = '2.3.4';

/** From "Kubernetes Support" in containerd's RELEASES.md: the first patch of each line that it lists. */
const CONTAINERD_SUPPORT: Partial<Record<string, string[]>> = {
  '1.30': ['2.1.0', '2.0.0', '1.7.13'],
  '1.31': ['2.1.0', '2.0.0', '1.7.20'],
  '1.32': ['2.1.0', '2.0.1', '1.7.24'],
  '1.33': ['2.1.0', '2.0.4', '1.7.24'],
  '1.34': ['2.1.3', '2.0.6', '1.7.28'],
  '1.35': ['2.2.0', '2.1.5', '1.7.28'],
  '1.36': ['2.3.0', '2.2.0'],
};

/** From the same page. Where it gives only a month, this is that month's last day. */
const END_OF_LIFE: Partial<Record<string, string>> = {
  '1.7': '2026-09-30',
  '2.0': '2027-03-31',
  '2.1': '2026-07-03',
  '2.2': '2026-11-06',
  '2.3': '2028-04-30',
};

/** The containerd versions whose configuration Casement can write. */
const CONFIGURABLE_CONTAINERD = '>=1.7.0-0 <3.0.0-0';

const majorMinor = (version: string) => `${semver.major(version)}.${semver.minor(version)}`;

/** Normalises each version to its project's spelling, and applies the default for containerd. */
export function chooseVersions(kubernetes: string, containerd?: string): ReleaseVersions {
  const kubernetesVersion = `v${fullVersion('--kubernetes', kubernetes, 'v1.34.3')}`;
  const minor = majorMinor(kubernetesVersion);
  const containerdVersion =
    containerd === undefined
      ? CONTAINERD_SUPPORT[minor] && DEFAULT_CONTAINERD
      : fullVersion('--containerd', containerd, DEFAULT_CONTAINERD);
  if (!containerdVersion) {
    const remedy = 'Choose one from the table at https://containerd.io/releases/ and pass it as --containerd.';
    throw new CasementError('Usage', `Casement has no default containerd for Kubernetes ${minor}. ${remedy}`);
  }
  if (!semver.satisfies(containerdVersion, CONFIGURABLE_CONTAINERD, { includePrerelease: true })) {
    throw new CasementError('Usage', `Casement cannot configure containerd ${containerdVersion}. Choose 1.7 or 2.x.`);
  }
  return { kubernetesVersion, containerdVersion };
}

/**
 * The intermediate version for each line that cannot upgrade directly to the default. containerd's RELEASES.md allows
 * only one minor at a time, or LTS to LTS.
 */
const STEP_TO_DEFAULT: Partial<Record<string, string>> = { '2.0': '2.1.9', '2.1': '2.2.7' };

/** Returns the furthest step towards the default that all running versions allow. A newer one is never stepped back. */
export function containerdAfter(running: string[]): string | undefined {
  const next = (version: string) =>
    STEP_TO_DEFAULT[majorMinor(version)] ?? (semver.gt(version, DEFAULT_CONTAINERD) ? version : DEFAULT_CONTAINERD);
  return semver.sort(running.flatMap((version) => semver.valid(version) ?? []).map(next))[0];
}

/** Validates a version and drops a distribution's suffix, as in v1.34.3+k3s1, which the official download lacks. */
export function fullVersion(flag: string, text: string, example: string): string {
  const version = semver.valid(text.trim());
  if (version) return version;
  throw new CasementError('Usage', `${flag} "${text}" is not a full version. Give three numbers, as in ${example}.`);
}

/** Warns of an unlisted or end-of-life containerd. It is not an error, since the table grows after our release. */
export function supportWarning(versions: ReleaseVersions, now = Date.now()): string | undefined {
  const { kubernetesVersion, containerdVersion } = versions;
  const minor = majorMinor(kubernetesVersion);
  const line = majorMinor(containerdVersion);
  const listed = line === majorMinor(DEFAULT_CONTAINERD) ? undefined : CONTAINERD_SUPPORT[minor];
  if (listed && !listed.some((first) => semver.satisfies(containerdVersion, `~${first}`))) {
    const lines = listed.map((first) => `${first}+`).join(', ');
    return `containerd's support table lists ${lines} for Kubernetes ${minor}, not ${containerdVersion}.`;
  }
  const end = END_OF_LIFE[line];
  if (!end || Date.parse(end) > now) return undefined;
  return `containerd ${line} reached its end of life on ${end}, and gets no security fixes. Choose a later one.`;
}

/** Names a release by a hash of its contents, for when its versions alone do not identify it. */
export function nameByContents(prefix: string, spec: ReleaseSpec): string {
  return `${prefix}-${fingerprint(spec).slice(0, 8)}`.toLowerCase();
}
