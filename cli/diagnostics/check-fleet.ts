// The part of "casement check" that reads the cluster and the hosts. It writes to neither.

import { viewForDrain } from '../../activities/drain/read.js';
import { bastionOf } from '../../clients/cluster/bastion.js';
import type { Cluster } from '../../clients/cluster/cluster.js';
import { ConfigMaps, DaemonSets, PodDisruptionBudgets } from '../../clients/kube/resources.js';
import { SshConnection } from '../../clients/ssh/connection.js';
import { drainPolicy } from '../../model/api/drain-policy.js';
import { hostSettings } from '../../model/api/host-settings.js';
import { byName, displayName, selectHosts, type HostRecord } from '../../model/api/host.js';
import {
  about,
  attempt,
  CLUSTER_SUBJECT,
  compared,
  failed,
  skipped,
  type Finding,
  type Result,
} from '../../model/checks/findings.js';
import { drainResult, networkResults, skewResult } from '../../model/checks/host-checks.js';
import type { Reason } from '../../model/contract/reasons/index.js';
import { kubeadmFacts } from '../../model/kubernetes/cluster-facts.js';
import type { PodDisruptionBudget } from '../../model/kubernetes/objects.js';
import { nodeOf, type FleetView } from '../../model/reconcile/fleet-config.js';
import { wantedRecords } from '../../model/reconcile/wanted-records.js';
import { problemsOf, warningsOf } from '../../model/status/fleet-status.js';
import { hasReason } from '../../model/util/errors.js';
import { checkHost, type Surroundings } from './check-host.js';
import { eachHost, isOutOfUse } from './each-host.js';

interface Survey extends Surroundings {
  view: FleetView;
  serverVersion: string;
  budgets: () => Promise<PodDisruptionBudget[]>;
}

/** For what a check of its own reports. */
const ifPossible = <T>(read: Promise<T>) => read.catch(() => undefined);

async function kubeadmServer({ kube }: Cluster): Promise<string> {
  const info = kube.of(ConfigMaps, 'kube-public').get('cluster-info');
  const kubelet = kube.of(ConfigMaps, 'kube-system').get('kubelet-config');
  return kubeadmFacts('', ...(await Promise.all([info, kubelet]))).server;
}

async function survey(cluster: Cluster): Promise<Survey> {
  const { kube, settings } = cluster;
  const gitVersion = await kube.version();
  const view = await cluster.view();
  // A missing key, or WMCO, freezes the engine but hides nothing from a check.
  const goal = view.goal ?? (await ifPossible(settings.goalBesideWmco()));
  const server = goal?.facts.server ?? (await ifPossible(kubeadmServer(cluster)));
  let budgets: Promise<PodDisruptionBudget[]> | undefined;
  const readBudgets = () => (budgets ??= kube.of(PodDisruptionBudgets).list());
  return { cluster, view, goal, server, serverVersion: gitVersion, budgets: readBudgets };
}

async function checkKey({ cluster }: Survey): Promise<Result[]> {
  const { fingerprint } = await cluster.settings.privateKey();
  return [compared('key', 'ok', { found: fingerprint, required: 'a private key with no passphrase' })];
}

async function checkBastion({ cluster, view }: Survey): Promise<Result[]> {
  const bastion = view.fleet && (await bastionOf(cluster, view.fleet.spec.ssh));
  if (!bastion) return [];
  (await SshConnection.openBastion(bastion)).close();
  const found = `${bastion.username} logs in to ${bastion.address}`;
  return [compared('bastion', 'ok', { found, required: 'a login under its pinned host key' })];
}

async function checkRelease({ cluster, view, serverVersion }: Survey): Promise<Result[]> {
  if (!view.fleet) return [skipped('release', 'there is no valid fleet')];
  return [skewResult(await cluster.settings.release(view.fleet.spec.release), serverVersion)];
}

async function checkNetwork({ cluster }: Survey): Promise<Result[]> {
  if (!(await cluster.settings.openShift.isDetected())) return networkResults(await cluster.kube.of(DaemonSets).list());
  const { facts } = await cluster.settings.goalBesideWmco().catch(() => ({ facts: undefined }));
  if (!facts?.overlay) return [skipped('pod network', 'the settings must be corrected first')];
  return [compared('pod network', 'ok', { found: "OVN's hybrid overlay", required: 'that, on OpenShift' })];
}

/** What the engine itself would report, less what another check has told. */
function checkSettings({ view }: Survey, told: Result[]): Result[] {
  const as = (outcome: Result['outcome']) => (problem: { reason: Reason; message: string }) => {
    return { check: 'settings', outcome, reason: problem.reason, message: problem.message };
  };
  const problems = problemsOf(view).filter(({ message }) => !told.some((one) => one.message === message));
  const results = [...problems.map(as('failed')), ...warningsOf(view).map(as('warning'))];
  if (problems.length > 0 || !view.goal) return results;
  return [compared('settings', 'ok', { found: 'valid', required: 'a valid fleet and host list' }), ...results];
}

async function checkNode({ cluster, view, budgets, serverVersion }: Survey, host: HostRecord): Promise<Result[]> {
  const node = nodeOf(host, view.nodes);
  if (!node || !view.fleet) return [];
  const running = { name: host.status.release ?? 'unknown', kubernetesVersion: node.status?.nodeInfo?.kubeletVersion };
  const found = await viewForDrain(cluster.kube, node, drainPolicy(hostSettings(view.fleet.spec, host), {}));
  return [skewResult(running, serverVersion), drainResult(found, await budgets())];
}

function checkHosts(all: Survey, only: string | undefined, canConnect: boolean): Promise<Finding[][]> {
  const { view, goal } = all;
  const hosts = selectHosts(wantedRecords({ ...view, goal }), only).filter((host) => only ?? !isOutOfUse(host, view));
  return eachHost(hosts.sort(byName), async (host) => {
    const overSsh = canConnect ? await checkHost(all, host) : [skipped('SSH', 'it needs the fleet, key and bastion')];
    return about(displayName(host), [...overSsh, ...(await attempt('drain', () => checkNode(all, host)))]);
  });
}

export async function checkFleet(cluster: Cluster, only?: string): Promise<Finding[]> {
  try {
    const all = await survey(cluster);
    const [key, bastion, ...others] = await Promise.all([
      attempt('key', () => checkKey(all)),
      attempt('bastion', () => checkBastion(all)),
      attempt('release', () => checkRelease(all)),
      attempt('pod network', () => checkNetwork(all)),
    ]);
    const told = [key, bastion, ...others].flat();
    const canConnect = !!all.view.fleet && [...key, ...bastion].every(({ outcome }) => outcome === 'ok');
    const api = compared('Kubernetes', 'ok', { found: all.serverVersion, required: "a cluster with Casement's CRDs" });
    const ofHosts = await checkHosts(all, only, canConnect);
    return [...about(CLUSTER_SUBJECT, [api, ...checkSettings(all, told), ...told]), ...ofHosts.flat()];
  } catch (error) {
    if (hasReason(error, 'UnknownHost')) throw error;
    return about(CLUSTER_SUBJECT, [failed('Kubernetes', error), skipped('hosts', 'they are listed in the cluster')]);
  }
}
