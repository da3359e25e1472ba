// Waits for a changed, restarted or joining node to be ready for workloads.

import { podsOn } from '../../clients/cluster/nodes.js';
import { cacheChanges, watchChanges, waitForResult } from '../../clients/kube/changes.js';
import { DaemonSets, Nodes, Pods } from '../../clients/kube/resources.js';
import { noNodeError, type HostRecord } from '../../model/api/host.js';
import { isUnverified } from '../../model/api/operation.js';
import type { ReasonAndMessage } from '../../model/contract/progress.js';
import { PATHS } from '../../model/desired-state/paths.js';
import { readNodeRequest, whyNotApprovable } from '../../model/kubernetes/csr.js';
import { cordonPatch, isJoining, labelsAndTaintsPatch } from '../../model/kubernetes/node.js';
import { isReady, qualifiedName, type Node } from '../../model/kubernetes/objects.js';
import {
  hasNetworkDaemonSet,
  mayWantPodOn,
  NO_POD_NETWORK,
  readinessWaitReason,
  type Expectation,
} from '../../model/verification/readiness.js';
import {
  NO_SERVING_CERTIFICATE,
  servingCertificateWaitReason,
  unsignedRequest,
} from '../../model/verification/serving-certificate.js';
import { onHost } from '../host/connect.js';
import { withHostLock } from '../locking/host-lock.js';
import { approveFor, pendingRequests } from '../node/certificates.js';
import { assertNoRollbackDue, assertTargetWanted } from '../rollout/withdrawn.js';
import { cancellation } from '../common/activity.js';
import type { Engine } from '../common/engine.js';
import { sharesOutage } from './outage.js';

const awaitsNetworkDaemonSet = (wait: ReasonAndMessage | undefined, { daemonSets, overlay }: Expectation) =>
  wait?.reason === 'NodeNotReady' && !daemonSets && !overlay;

export function verifyActivities(engine: Engine) {
  const { cluster } = engine;
  const { kube } = cluster;

  async function approveRequests(host: HostRecord): Promise<void> {
    const own = (await pendingRequests(engine, 'cached')).filter(({ nodeName }) => nodeName === host.status.nodeName);
    for (const request of own) await approveFor(engine, host, request);
  }

  /** Keeps the Node cordoned, approves its certificates, and gives a new Node its labels and taints. */
  async function admitNode(host: HostRecord, isNew: boolean): Promise<Node | undefined> {
    // Someone may uncordon the node before it is verified.
    const node = await cluster.nodes.change(host, (now) =>
      isUnverified(host) && !isJoining(now) ? cordonPatch(now) : undefined,
    );
    // If something else has taken the name since preflight, a certificate for it would hand that Node over.
    if (node || !(await kube.of(Nodes).get(host.status.nodeName ?? ''))) await approveRequests(host);
    if (!node || !(isJoining(node) || isNew)) return node;
    const { spec } = await cluster.settings.fleet();
    return cluster.nodes.change(host, (present) => labelsAndTaintsPatch(present, host, spec));
  }

  async function readiness(host: HostRecord, expected: Expectation): Promise<ReasonAndMessage | undefined> {
    const isNew = !expected.daemonSets;
    const node = await admitNode(host, isNew);
    if (!node && !isNew) throw noNodeError(host);
    const pods = node ? await cluster.nodes.pods(node) : [];
    const wait = readinessWaitReason(node, pods, expected);
    const isFirstNetwork = awaitsNetworkDaemonSet(wait, expected);
    if (!isFirstNetwork && wait?.reason !== 'WaitingForDaemonSets') return wait;
    const all = await kube.of(DaemonSets).list();
    if (isFirstNetwork) return hasNetworkDaemonSet(all) ? wait : NO_POD_NETWORK;
    // One that has been deleted since the cordon, or is no longer for this node, is not coming back.
    const stillFor = all.filter((daemonSet) => node && mayWantPodOn(daemonSet, node, pods)).map(qualifiedName);
    const daemonSets = expected.daemonSets?.filter((name) => stillFor.includes(name));
    return readinessWaitReason(node, pods, { ...expected, daemonSets });
  }

  async function servingCertificate(
    host: HostRecord,
    { kubeletStartedAt }: Expectation,
  ): Promise<ReasonAndMessage | undefined> {
    const csr = unsignedRequest(await cluster.requests.read('cached'), host.status.nodeName ?? '', kubeletStartedAt);
    const request = csr && readNodeRequest(csr);
    if (csr) return servingCertificateWaitReason(csr, request && whyNotApprovable(request, host, cluster.namespace));
    const hasIt = await onHost(cluster, host, cancellation(), (windows) =>
      windows.fileExists(PATHS.kubeletServingCertificate),
    );
    return hasIt ? undefined : NO_SERVING_CERTIFICATE;
  }

  async function awaited(host: HostRecord, expected: Expectation): Promise<ReasonAndMessage | undefined> {
    const wait = await readiness(host, expected);
    return wait ?? (expected.overlay === 'toStart' ? undefined : servingCertificate(host, expected));
  }

  return {
    /** Approves the host's certificates and admits its Node as they come. Returns what is still awaited, if anything. */
    admitAndCheckNode: withHostLock(engine, async ({ step, host }, expected: Expectation, forMs: number) => {
      await assertNoRollbackDue(cluster, host, expected.fingerprint);
      await assertTargetWanted(cluster, host, expected.advancingTo);
      const nodeName = host.status.nodeName ?? '';
      return waitForResult(() => awaited(host, expected), {
        watching: [
          cacheChanges(cluster.nodes.objects, ({ metadata }) => metadata.name === nodeName),
          cacheChanges(cluster.requests, (csr) => readNodeRequest(csr)?.nodeName === nodeName),
          watchChanges(kube.of(Pods), podsOn(nodeName)),
        ],
        signal: cancellation(),
        forMs,
        everyMs: 2000,
        until: (wait) => wait?.message !== step.message,
      });
    }),

    /** Returns the reason and the logs of a node that was not ready in time. A shared outage is not the change's fault. */
    explainTimeout: withHostLock(engine, async ({ step, host }) => {
      const node = await cluster.nodes.of(host);
      const isShared = !!node && !isReady(node) && !!host.status.target && (await sharesOutage(cluster, host, node));
      const read = onHost(cluster, host, cancellation(), (windows) => windows.logTails());
      return {
        reason: isShared ? 'ClusterOutage' : step.reason,
        logs: await read.catch(() => 'Its logs cannot be read.'),
      };
    }),
  };
}
