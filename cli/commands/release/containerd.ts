// Chooses a release's containerd version when the user names none.

import type { Cluster } from '../../../clients/cluster/cluster.js';
import { containerdAfter } from '../../../model/release/sources.js';
import { hasReason, errorMessage } from '../../../model/util/errors.js';
import { usingCluster, type ClusterFlags } from '../../common/options.js';
import { say } from '../../common/output.js';

/** Reads the containerd versions of the fleet's release, and of the one that nodes run until its rollout ends. */
async function readContainerdVersions({ settings }: Cluster): Promise<string[]> {
  const { spec, status } = await settings.fleet();
  const versions = [status.lastGood?.release.containerdVersion, await settings.containerdVersion(spec.release)];
  return [...new Set(versions)].flatMap((version) => version ?? []);
}

/** Returns the containerd version that the fleet can upgrade to, or `undefined` to keep the default. */
export async function containerdForFleet(flags: ClusterFlags, defaultVersion: string): Promise<string | undefined> {
  try {
    const running = await usingCluster(flags, readContainerdVersions);
    const next = containerdAfter(running);
    if (next && next !== defaultVersion)
      say(`► The fleet has containerd ${running.join(' and ')}, so this release has ${next}, not ${defaultVersion}`);
    return next;
  } catch (error) {
    if (hasReason(error, 'WrongCluster')) throw error;
    if (hasReason(error, 'FleetMissing')) return undefined;
    say(
      `► No fleet was read, so this release has containerd ${defaultVersion}. Nodes on 2.0 or 2.1 cannot go there in one step: ` +
        `for those, build it with their cluster's --context. ${errorMessage(error)}`,
    );
    return undefined;
  }
}
