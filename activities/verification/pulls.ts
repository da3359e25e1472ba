// Checks that a node can still pull the images that it could pull before a change.

import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from '../../clients/cluster/cluster.js';
import { displayName, type HostRecord } from '../../model/api/host.js';
import { isUnverified } from '../../model/api/operation.js';
import { isReady } from '../../model/kubernetes/objects.js';
import type { DesiredConfig } from '../../model/reconcile/fleet-config.js';
import { isProvenOnNode } from '../../model/rollout/rollout.js';
import { CasementError, hasReason } from '../../model/util/errors.js';
import { foundNoRoom, whyNotRunning, type ProbePod } from '../../model/verification/probe.js';
import {
  imagesToPull,
  isRegistryBusy,
  lostPulls,
  pullOnly,
  pullResult,
  type Pull,
  type PullResult,
} from '../../model/verification/pulls.js';
import { withHostLock } from '../locking/host-lock.js';
import { cancellation } from '../common/activity.js';
import type { Engine } from '../common/engine.js';
import { Probes } from './probe-pods.js';
import { assertProbeAdmitted, pauseImageOn, readyTimeoutMs, requireNode } from './probe.js';

const MAX_PULL_MS = 2 * 60_000;
const BUSY_REGISTRY_WAITS_MS = [10_000, 30_000, 60_000];

/** Pulls one image. Returns the pod if the node has no room for it, and nothing if a policy forbids the image. */
async function pull(probes: Probes, image: string, forMs: number): Promise<PullResult | ProbePod | undefined> {
  const created = await probes.create(pullOnly(image)).catch((error: unknown) => {
    if (!hasReason(error, 'ProbeRefused')) throw error;
  });
  if (!created) return undefined;
  const pod = await probes.waitFor(created, forMs, (now) => pullResult(image, now) !== undefined);
  return foundNoRoom(pod) ? pod : (pullResult(image, pod) ?? { image, outcome: 'Unreachable' });
}

async function pullAll(cluster: Cluster, host: HostRecord, images: string[]): Promise<PullResult[]> {
  const probes = new Probes(cluster, await requireNode(cluster, host));
  const forMs = Math.min(await readyTimeoutMs(cluster, host), MAX_PULL_MS);
  const results: PullResult[] = [];
  // The pulls run one by one, so the node needs room for only one more pod.
  for (const image of images) {
    const result = await probes.withCleanup(() => pull(probes, image, forMs));
    if (result && 'metadata' in result) {
      const message = `${displayName(host)} has no room for a probe pod (${whyNotRunning(result)}).`;
      throw new CasementError('NoRoomForProbe', message);
    }
    if (result) results.push(result);
  }
  return results;
}

/** Records in the host's status what its node can pull now, for `pullFault` to compare with. */
export async function notePulls(cluster: Cluster, host: HostRecord, desired: DesiredConfig): Promise<Pull[]> {
  await assertProbeAdmitted(cluster, host, desired);
  const images = imagesToPull(
    await requireNode(cluster, host),
    await pauseImageOn(cluster, host),
    desired.live.resources,
  );
  const pulls = (await pullAll(cluster, host, images)).map(({ image, outcome }) => ({ image, outcome }));
  await cluster.hosts.updateStatus(host.name, { pulls });
  return pulls;
}

/** Describes what the node could pull before and cannot now. A failed pull is repeated, since registries fail at times. */
export async function pullFault(cluster: Cluster, host: HostRecord, before: Pull[], desired?: DesiredConfig) {
  const live = desired?.live.resources ?? [];
  const pullAgain = async (pulls: Pull[]) => {
    const results = await pullAll(
      cluster,
      host,
      pulls.map(({ image }) => image),
    );
    return results.filter((result) => lostPulls(before, [result], live));
  };
  let lost = await pullAgain(await pullAgain(before.filter(({ outcome }) => outcome !== 'Unreachable')));
  for (const waitMs of BUSY_REGISTRY_WAITS_MS) {
    if (!lost.some(isRegistryBusy)) break;
    await sleep(waitMs, undefined, { signal: cancellation() });
    lost = await pullAgain(lost);
  }
  return lostPulls(before, lost, live);
}

/** Describes a loss of pulls that an operator has accepted, for the host's status. */
export const acceptedLoss = (fault: string) => `It ${fault}. An upgrade with acceptLostPulls has accepted that.`;

export function pullActivities(engine: Engine) {
  const { cluster } = engine;
  return {
    /** Records what the first node of a rollout can pull. Returns whether there is anything to compare with later. */
    notePulls: withHostLock(engine, async ({ host }): Promise<boolean> => {
      if (isUnverified(host)) return host.status.pulls !== undefined;
      const [desired, snapshot] = await Promise.all([cluster.settings.desiredConfig(), cluster.snapshotForHost(host)]);
      if (isProvenOnNode(desired, snapshot) || !isReady(await cluster.nodes.of(host))) return false;
      // A node that is full even when drained can run no pod, and the change may repair that.
      return notePulls(cluster, host, desired).then(
        () => true,
        (error: unknown) => {
          if (hasReason(error, 'NoRoomForProbe')) return false;
          throw error;
        },
      );
    }),

    /** Fails if the node has lost a pull, unless the run accepts that. */
    comparePulls: withHostLock(engine, async ({ step, host }) => {
      const desired = await cluster.settings.desiredUnlessRollingBack(host);
      const fault = await pullFault(cluster, host, host.status.pulls ?? [], desired);
      if (!fault) return;
      if (!step.options.acceptLostPulls) throw new CasementError('PullFailed', `${displayName(host)} ${fault}.`);
      await cluster.hosts.updateStatus(host.name, { warning: acceptedLoss(fault) });
    }),
  };
}
