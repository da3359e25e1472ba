// Checks that a node can run a pod.

import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from '../../clients/cluster/cluster.js';
import { hostSettings } from '../../model/api/host-settings.js';
import { displayName, noNodeError, type HostRecord } from '../../model/api/host.js';
import { isUnverified } from '../../model/api/operation.js';
import { FLEET_CHECK_MS } from '../../model/contract/pacing.js';
import { PAUSE_IMAGE } from '../../model/desired-state/components/containerd.js';
import type { Node } from '../../model/kubernetes/objects.js';
import type { DesiredConfig } from '../../model/reconcile/fleet-config.js';
import { CasementError } from '../../model/util/errors.js';
import { foundNoRoom, hasEnded, hasRun, whyNotRunning, type ProbePod } from '../../model/verification/probe.js';
import { onHost } from '../host/connect.js';
import { withHostLock } from '../locking/host-lock.js';
import { assertTargetWanted } from '../rollout/withdrawn.js';
import { cancellation } from '../common/activity.js';
import type { Engine } from '../common/engine.js';
import { Probes } from './probe-pods.js';

/** A kubelet that has just started may refuse a pod that it takes a moment later. */
const MAX_ATTEMPTS = 3;
const RETRY_MS = 1000;

export async function readyTimeoutMs(cluster: Cluster, host: HostRecord): Promise<number> {
  return hostSettings((await cluster.settings.fleetOrLastValid()).spec, host).timeouts.readyMs;
}

export async function requireNode(cluster: Cluster, host: HostRecord): Promise<Node> {
  const node = await cluster.nodes.of(host);
  if (!node) throw noNodeError(host);
  return node;
}

/** Returns the pause image in the host's containerd configuration. After a rollback that differs from the fleet's. */
export async function pauseImageOn(cluster: Cluster, host: HostRecord): Promise<string> {
  const configured = await onHost(cluster, host, cancellation(), (windows) => windows.pauseImage());
  return configured ?? (await cluster.settings.fleetConfig()).desired?.settings.pauseImage ?? PAUSE_IMAGE;
}

/** Fails if the cluster would refuse a probe pod, so that this is known before the node is drained. */
export async function assertProbeAdmitted(cluster: Cluster, host: HostRecord, desired: DesiredConfig): Promise<void> {
  const node = await cluster.nodes.of(host);
  const container = { image: desired.settings.pauseImage ?? PAUSE_IMAGE, imagePullPolicy: 'IfNotPresent' } as const;
  if (node) await new Probes(cluster, node).create(container, { dryRun: true });
}

/** Runs a probe pod, and returns why it did not run. It is no fault if a serving node has no room for it. */
export async function probeFault(
  cluster: Cluster,
  host: HostRecord,
  advancingTo?: string,
): Promise<string | undefined> {
  const [timeoutMs, node] = await Promise.all([readyTimeoutMs(cluster, host), requireNode(cluster, host)]);
  const container = { image: await pauseImageOn(cluster, host), imagePullPolicy: 'IfNotPresent' } as const;
  const probes = new Probes(cluster, node);
  const isOver = (pod: ProbePod) => hasRun(pod) || hasEnded(pod);
  const runOnce = async () => {
    const [created, end] = [await probes.create(container), Date.now() + timeoutMs];
    for (;;) {
      const pod = await probes.waitFor(created, Math.min(end - Date.now(), FLEET_CHECK_MS), isOver);
      if (isOver(pod) || Date.now() >= end) return pod;
      await assertTargetWanted(cluster, host, advancingTo);
    }
  };
  return probes.withCleanup(async () => {
    let pod = await runOnce();
    for (let attempts = 1; hasEnded(pod) && attempts < MAX_ATTEMPTS; attempts++) {
      await sleep(RETRY_MS, undefined, { signal: cancellation() });
      pod = await runOnce();
    }
    if (hasRun(pod) || (foundNoRoom(pod) && !isUnverified(host))) return undefined;
    return `a probe pod did not run on it (${whyNotRunning(pod, await probes.lastWarning(pod))})`;
  });
}

export function probeActivities(engine: Engine) {
  const { cluster } = engine;
  return {
    probeNode: withHostLock(engine, async ({ host }, advancingTo?: string) => {
      const fault = await probeFault(cluster, host, advancingTo);
      if (fault) throw new CasementError('ProbeFailed', `${displayName(host)} is Ready, but ${fault}.`);
    }),
  };
}
