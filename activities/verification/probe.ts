// Proves a node by using it: it runs a pod, and pulls images.

import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from '../../clients/cluster/cluster.js';
import { hostSettings } from '../../model/api/host-settings.js';
import { displayName, noNode, type HostRecord } from '../../model/api/host.js';
import { isUnverified } from '../../model/api/operation.js';
import { PAUSE_IMAGE } from '../../model/desired-state/components/containerd.js';
import { isReady, type Node } from '../../model/kubernetes/objects.js';
import type { Goal } from '../../model/reconcile/fleet-config.js';
import { isProvenOnNode } from '../../model/rollout/rollout.js';
import { CasementError, hasReason } from '../../model/util/errors.js';
import { foundNoRoom, hasEnded, hasRun, whyNotRunning, type ProbePod } from '../../model/verification/probe.js';
import {
  imagesToPull,
  isRegistryBusy,
  lostPulls,
  pullOnly,
  pullResult,
  type Pull,
  type PullResult,
} from '../../model/verification/pulls.js';
import { onHost } from '../host/connect.js';
import { withHostLock } from '../locking/host-lock.js';
import { assertStillWanted } from '../rollout/withdrawn.js';
import { cancellation } from '../shared/activity.js';
import type { Engine } from '../shared/engine.js';
import { Probes } from './probe-pods.js';

/** A kubelet that has just started may refuse a pod that it takes a moment later. */
const TRIES = 3;
const RETRY_MS = 1000;
/** After each, it looks whether the fleet has named another target. */
const LONGEST_WAIT_MS = 15_000;
const MOST_PULL_MS = 2 * 60_000;
const BUSY_REGISTRY_WAITS_MS = [10_000, 30_000, 60_000];

const readyTimeoutMs = (goal: Goal, host: HostRecord) => hostSettings(goal.fleet.spec, host).timeouts.readyMs;

async function nodeFor(cluster: Cluster, host: HostRecord): Promise<Node> {
  const node = await cluster.nodes.of(host);
  if (!node) throw noNode(host);
  return node;
}

/** The one that the host's containerd is set up with. A node that goes back must not be asked for the fleet's. */
async function pauseImageOn(cluster: Cluster, host: HostRecord, goal: Goal): Promise<string> {
  const configured = await onHost(cluster, host, cancellation(), (windows) => windows.pauseImage());
  return configured ?? goal.settings.pauseImage ?? PAUSE_IMAGE;
}

/** So that a cluster that would refuse the probe pod says so before the node is drained. */
export async function assertProbeAdmitted(cluster: Cluster, host: HostRecord, goal: Goal): Promise<void> {
  const node = await cluster.nodes.of(host);
  const container = { image: goal.settings.pauseImage ?? PAUSE_IMAGE, imagePullPolicy: 'IfNotPresent' } as const;
  if (node) await new Probes(cluster, node).create(container, { dryRun: true });
}

/** Gives why the node cannot run a pod, if it cannot. A serving node may well be full, which is no fault. */
export async function probeFault(
  cluster: Cluster,
  host: HostRecord,
  advancingTo?: string,
): Promise<string | undefined> {
  const [goal, node] = await Promise.all([cluster.settings.goal(), nodeFor(cluster, host)]);
  const container = { image: await pauseImageOn(cluster, host, goal), imagePullPolicy: 'IfNotPresent' } as const;
  const probes = new Probes(cluster, node);
  const isOver = (pod: ProbePod) => hasRun(pod) || hasEnded(pod);
  const runOnce = async () => {
    const [created, end] = [await probes.create(container), Date.now() + readyTimeoutMs(goal, host)];
    for (;;) {
      const pod = await probes.waitFor(created, Math.min(end - Date.now(), LONGEST_WAIT_MS), isOver);
      if (isOver(pod) || Date.now() >= end) return pod;
      await assertStillWanted(cluster, host, advancingTo);
    }
  };
  return probes.during(async () => {
    let pod = await runOnce();
    for (let tries = 1; hasEnded(pod) && tries < TRIES; tries++) {
      await sleep(RETRY_MS, undefined, { signal: cancellation() });
      pod = await runOnce();
    }
    if (hasRun(pod) || (foundNoRoom(pod) && !isUnverified(host))) return undefined;
    return `a probe pod did not run on it (${whyNotRunning(pod, await probes.lastWarning(pod))})`;
  });
}

/** A policy may forbid an image of the node's in the probe's namespace. Such an image is left out. */
async function pull(probes: Probes, image: string, forMs: number): Promise<PullResult | ProbePod | undefined> {
  const created = await probes.create(pullOnly(image)).catch((error: unknown) => {
    if (!hasReason(error, 'ProbeRefused')) throw error;
  });
  if (!created) return undefined;
  const pod = await probes.waitFor(created, forMs, (now) => pullResult(image, now) !== undefined);
  return foundNoRoom(pod) ? pod : (pullResult(image, pod) ?? { image, outcome: 'Unreachable' });
}

async function pullAll(cluster: Cluster, host: HostRecord, goal: Goal, images: string[]): Promise<PullResult[]> {
  const probes = new Probes(cluster, await nodeFor(cluster, host));
  const forMs = Math.min(readyTimeoutMs(goal, host), MOST_PULL_MS);
  const results: PullResult[] = [];
  // One by one, so that a node with room for one more pod can do it.
  for (const image of images) {
    const result = await probes.during(() => pull(probes, image, forMs));
    if (result && 'metadata' in result) {
      const message = `${displayName(host)} has no room for a probe pod (${whyNotRunning(result)}).`;
      throw new CasementError('NoRoomForProbe', message);
    }
    if (result) results.push(result);
  }
  return results;
}

/** Keeps in the host's status what its node can pull now, for `pullFault` to compare with. */
export async function notePulls(cluster: Cluster, host: HostRecord, goal: Goal): Promise<Pull[]> {
  await assertProbeAdmitted(cluster, host, goal);
  const images = imagesToPull(
    await nodeFor(cluster, host),
    await pauseImageOn(cluster, host, goal),
    goal.live.resources,
  );
  const pulls = (await pullAll(cluster, host, goal, images)).map(({ image, outcome }) => ({ image, outcome }));
  await cluster.hosts.updateStatus(host.name, { pulls });
  return pulls;
}

/** Gives what the node could pull before and cannot now. Registries have hiccups, so a pull that fails is tried again. */
export async function pullFault(cluster: Cluster, host: HostRecord, goal: Goal, before: Pull[]) {
  const lostOf = async (pulls: Pull[]) => {
    const results = await pullAll(
      cluster,
      host,
      goal,
      pulls.map(({ image }) => image),
    );
    return results.filter((result) => lostPulls(before, [result]));
  };
  let lost = await lostOf(await lostOf(before.filter(({ outcome }) => outcome !== 'Unreachable')));
  for (const waitMs of BUSY_REGISTRY_WAITS_MS) {
    if (!lost.some(isRegistryBusy)) break;
    await sleep(waitMs, undefined, { signal: cancellation() });
    lost = await lostOf(lost);
  }
  return lostPulls(before, lost);
}

export function probeActivities(engine: Engine) {
  const { cluster } = engine;
  return {
    probeNode: withHostLock(engine, async ({ host }, advancingTo?: string) => {
      const fault = await probeFault(cluster, host, advancingTo);
      if (fault) throw new CasementError('ProbeFailed', `${displayName(host)} is Ready, but ${fault}.`);
    }),

    /** Only on the first node of a rollout. Gives whether there is anything to compare with. */
    notePulls: withHostLock(engine, async ({ host }): Promise<boolean> => {
      if (isUnverified(host)) return host.status.pulls !== undefined;
      const [goal, view] = await Promise.all([cluster.settings.goal(), cluster.viewOf(host)]);
      if (isProvenOnNode(goal, view) || !isReady(await cluster.nodes.of(host))) return false;
      // A node that is full even when drained can run no pod, and the change may be what mends that.
      return notePulls(cluster, host, goal).then(
        () => true,
        (error: unknown) => {
          if (hasReason(error, 'NoRoomForProbe')) return false;
          throw error;
        },
      );
    }),

    comparePulls: withHostLock(engine, async ({ host }) => {
      const fault = await pullFault(cluster, host, await cluster.settings.goal(), host.status.pulls ?? []);
      if (fault) throw new CasementError('PullFailed', `${displayName(host)} ${fault}.`);
    }),
  };
}
