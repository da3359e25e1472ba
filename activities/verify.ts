import { named, podsOn } from '../clients/cluster/nodes.js';
import { lookUntil } from '../clients/kube/changes.js';
import { CertificateSigningRequests, DaemonSets, Nodes, Pods } from '../clients/kube/resources.js';
import type { HostRecord } from '../model/host.js';
import { isJoining, marksPatch } from '../model/node.js';
import type { Notice } from '../model/progress.js';
import { hasNetworkDaemonSet, NO_POD_NETWORK, readinessWait, type Expectation } from '../model/readiness.js';
import { approveFor, pendingRequests } from './certificates.js';
import { onHost } from './connect.js';
import type { Engine } from './engine.js';
import { cancellation, claimed, SLICE_MS } from './wrap.js';

export function verifyActivities(engine: Engine) {
  const { cluster } = engine;
  const { kube } = cluster;

  async function approveRequests(host: HostRecord): Promise<void> {
    const own = (await pendingRequests(engine)).filter(({ nodeName }) => nodeName === host.status.nodeName);
    for (const request of own) await approveFor(engine, host, request);
  }

  async function look(host: HostRecord, expected: Expectation): Promise<Notice | undefined> {
    let node = await cluster.nodes.of(host);
    // If something else has taken the name since preflight, a certificate for it would hand that Node over.
    if (node || !(await kube.of(Nodes).get(host.status.nodeName ?? ''))) await approveRequests(host);
    if (node && (isJoining(node) || !expected.daemonSets)) {
      const { spec } = await cluster.settings.fleet();
      node = await cluster.nodes.change(host, (present) => marksPatch(present, host, spec.node));
    }
    const wait = readinessWait(node, node ? await cluster.nodes.pods(node) : [], expected);
    if (wait?.reason !== 'NodeNotReady' || expected.daemonSets) return wait;
    return hasNetworkDaemonSet(await kube.of(DaemonSets).list()) ? wait : NO_POD_NETWORK;
  }

  return {
    /** Approves the host's certificates and adopts its Node as they come. Gives what is still awaited, if anything. */
    checkNode: claimed(engine, ({ step, host }, expected: Expectation, timeLeftMs: number) => {
      const nodeName = host.status.nodeName ?? '';
      return lookUntil(() => look(host, expected), {
        watching: [
          [kube.of(Nodes), named(nodeName)],
          [kube.of(Pods), podsOn(nodeName)],
          [kube.of(CertificateSigningRequests), {}],
        ],
        signal: cancellation(),
        forMs: Math.min(SLICE_MS, timeLeftMs),
        everyMs: 2000,
        until: (wait) => wait?.message !== step.message,
      });
    }),

    /** Only adds to another failure's message, so it fails no further itself. */
    readLogs: claimed(engine, ({ host }) =>
      onHost(cluster, host, cancellation(), (windows) => windows.logTails()).catch(() => 'Its logs cannot be read.'),
    ),
  };
}
