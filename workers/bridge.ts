import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import type { Cluster } from '../clients/cluster/cluster.js';
import { named, WINDOWS_NODES } from '../clients/cluster/nodes.js';
import { Machines, WINDOWS_MACHINES } from '../clients/cluster/openshift.js';
import type { Collection, Selector } from '../clients/kube/client.js';
import * as kinds from '../clients/kube/resources.js';
import { watch, type WatchEvent } from '../clients/kube/watch.js';
import type { Runs } from '../clients/temporal/runs.js';
import { FleetStatusSchema } from '../model/api/fleet.js';
import { HostStatusSchema } from '../model/api/host.js';
import { MACHINE_NAMESPACE, NODE_MANAGER, reconcilerId, USER_DATA_SECRET } from '../model/contract/names.js';
import { lookGapMs } from '../model/contract/pacing.js';
import { isReady, type CustomObject, type KubeObject, type Node } from '../model/kubernetes/objects.js';
import type { Machine } from '../model/openshift/machines.js';
import { messageOf } from '../model/util/errors.js';
import { fingerprint } from '../model/util/hash.js';
import type { Metrics } from './metrics.js';

const COALESCE_MS = 50;
/** Between two wake-ups. What a person has edited waits the least; hosts and Nodes change all through a rollout. */
const GAP_MS = { edit: 200, churn: 700 };
const CHURN = { isChurn: true };
const RETRY_MS = 2000;
/** How soon the reconciler is started again if it was terminated, or if Temporal has lost it. */
const CHECK_MS = 3000;

const version = ({ metadata }: KubeObject) => metadata.resourceVersion;

function hostMilestones({ spec, status }: CustomObject): unknown {
  const { workflow, lastFailure, operation, target, settings, nodeIP, key } =
    HostStatusSchema.safeParse(status).data ?? {};
  return [spec, workflow, lastFailure, operation?.type, target, settings, nodeIP, key];
}

const nodeMilestones = (node: Node) => [node.spec, node.metadata.labels, node.metadata.annotations, isReady(node)];

function machineMilestones({ metadata, status }: Machine): unknown {
  return [metadata.labels, metadata.deletionTimestamp, status?.phase, status?.addresses];
}

function fleetDecisions({ metadata, status }: CustomObject): unknown {
  const { halt, paused, rollout, settingsHalt, lastGoodSettings } = FleetStatusSchema.safeParse(status).data ?? {};
  return [metadata.uid, metadata.generation, halt, paused, rollout, settingsHalt, lastGoodSettings];
}

interface BridgeSetup {
  cluster: Cluster;
  runs: Runs;
  log: Logger;
  metrics: Metrics;
  signal: AbortSignal;
}

/** Turns changes in the cluster into wake-ups for the reconciler. It decides nothing, so two of them are harmless. */
export async function runBridge({ cluster, runs, log, metrics, signal }: BridgeSetup): Promise<void> {
  const { kube, namespace } = cluster;
  let [changed, edited] = [new AbortController(), new AbortController()];
  const hosts = new Map<string, string>();
  const pause = (ms: number, until = signal) => sleep(ms, undefined, { signal: until }).catch(() => undefined);
  // Each watch listens to it.
  setMaxListeners(0, signal);

  /** `gist` leaves out what changes all the time and matters to no decision, such as heartbeats. */
  function follow<T extends KubeObject>(
    collection: Collection<T>,
    selector: Selector,
    gist: (object: T) => unknown,
    { isChurn = false, seen = new Map<string, string>() } = {},
  ) {
    const isNews = (object: T) => {
      const [before, now] = [seen.get(object.metadata.name), fingerprint([gist(object)])];
      seen.set(object.metadata.name, now);
      return now !== before;
    };
    const onEvent = (event: WatchEvent<T>) => {
      metrics.watchUp.set({ watch: collection.path }, 1);
      if (event.type === 'LISTED') {
        seen.clear();
        event.items.forEach(isNews);
      } else if (event.type === 'DELETED') seen.delete(event.object.metadata.name);
      else if (!isNews(event.object)) return;
      changed.abort();
      if (!isChurn) edited.abort();
    };
    const onError = (error: unknown) => {
      metrics.watchUp.set({ watch: collection.path }, 0);
      log.warn({ watch: collection.path }, messageOf(error));
    };
    return watch(collection, { ...selector, signal, onEvent, onError });
  }

  async function followMachines(): Promise<unknown> {
    for (; !signal.aborted; await pause(RETRY_MS)) {
      const hasMachines = await kube.serves(Machines).catch(() => undefined);
      if (hasMachines === false) break;
      if (!hasMachines) continue;
      return Promise.all([
        follow(kube.of(Machines, MACHINE_NAMESPACE), WINDOWS_MACHINES, machineMilestones, CHURN),
        follow(kube.of(kinds.Secrets, MACHINE_NAMESPACE), named(USER_DATA_SECRET), version),
      ]);
    }
    return undefined;
  }

  const watches = [
    followMachines(),
    // All of them, since the fleet may refer to any.
    follow(kube.of(kinds.ConfigMaps, namespace), {}, version),
    follow(kube.of(kinds.Secrets, namespace), {}, version),
    follow(kube.of(kinds.DaemonSets, namespace), named(NODE_MANAGER), version, CHURN),
    follow(kube.of(kinds.ConfigMaps, 'kube-public'), named('cluster-info'), ({ data }) => data?.kubeconfig),
    follow(kube.of(kinds.ConfigMaps, 'kube-system'), named('kubelet-config'), version),
    follow(kube.of(kinds.WindowsFleets, namespace), {}, fleetDecisions),
    follow(kube.of(kinds.WindowsReleases, namespace), {}, version),
    follow(kube.of(kinds.WindowsHosts, namespace), {}, hostMilestones, { ...CHURN, seen: hosts }),
    follow(kube.of(kinds.CertificateSigningRequests), {}, ({ metadata }) => metadata.uid, CHURN),
    follow(kube.of(kinds.Nodes), WINDOWS_NODES, nodeMilestones, CHURN),
  ];

  signal.addEventListener('abort', () => [changed, edited].forEach((wait) => wait.abort()));
  for (await pause(COALESCE_MS); !signal.aborted; await pause(COALESCE_MS)) {
    [changed, edited] = [new AbortController(), new AbortController()];
    try {
      await runs.wakeReconciler();
      metrics.wakeUps.inc();
      metrics.temporalUp.set({ cluster: cluster.name }, 1);
      await Promise.all([pause(GAP_MS.edit), pause(lookGapMs(hosts.size, GAP_MS.churn), edited.signal)]);
      do await pause(CHECK_MS, changed.signal);
      while (!changed.signal.aborted && (await runs.isOpen({ workflowId: reconcilerId(cluster.name) })));
    } catch (error) {
      metrics.temporalUp.set({ cluster: cluster.name }, 0);
      log.warn(`Cannot wake the reconciler: ${messageOf(error)}`);
      await pause(RETRY_MS);
    }
  }
  await Promise.all(watches);
}
