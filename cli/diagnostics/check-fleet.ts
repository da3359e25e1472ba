// The part of "casement check" that reads the cluster and the hosts. It writes to neither.

import { readDrainSnapshot } from '../../activities/drain/read.js';
import type { Cluster } from '../../clients/cluster/cluster.js';
import { ConfigMaps, DaemonSets, PodDisruptionBudgets } from '../../clients/kube/resources.js';
import { SshConnection } from '../../clients/ssh/connection.js';
import { drainPolicy } from '../../model/api/drain-policy.js';
import { hostSettings } from '../../model/api/host-settings.js';
import { byName, displayName, selectHosts, type HostRecord } from '../../model/api/host.js';
import {
  withSubject,
  attempt,
  CLUSTER_SUBJECT,
  comparisonResult,
  failed,
  skipped,
  type SubjectCheckResult,
  type CheckResult,
} from '../../model/checks/findings.js';
import { drainResult, networkResults, skewResult } from '../../model/checks/host-checks.js';
import type { Reason } from '../../model/contract/reasons/index.js';
import { kubeadmFacts } from '../../model/kubernetes/cluster-facts.js';
import type { PodDisruptionBudget } from '../../model/kubernetes/objects.js';
import { findHostNode, type FleetSnapshot } from '../../model/reconcile/fleet-config.js';
import { wantedRecords } from '../../model/reconcile/records.js';
import { listFleetProblems, listFleetWarnings } from '../../model/status/status.js';
import { hasReason } from '../../model/util/errors.js';
import { checkHost, type HostCheckContext } from './check-host.js';
import { eachHost, isOutOfUse } from './each-host.js';

interface CheckContext extends HostCheckContext {
  snapshot: FleetSnapshot;
  serverVersion: string;
  budgets: () => Promise<PodDisruptionBudget[]>;
}

/** Ignores a failed read, because another check reports that failure. */
const ifPossible = <T>(read: Promise<T>) => read.catch(() => undefined);

async function kubeadmServer({ kube }: Cluster): Promise<string> {
  const info = kube.of(ConfigMaps, 'kube-public').get('cluster-info');
  const kubelet = kube.of(ConfigMaps, 'kube-system').get('kubelet-config');
  return kubeadmFacts('', ...(await Promise.all([info, kubelet]))).server;
}

async function readContext(cluster: Cluster): Promise<CheckContext> {
  const { kube, settings } = cluster;
  const gitVersion = await kube.version();
  const snapshot = await cluster.snapshot();
  // A missing key or a running WMCO stops the reconciler, but the checks can still read the configuration.
  const desired = snapshot.desired ?? (await ifPossible(settings.desiredDespiteWmco()));
  const server = desired?.facts.server ?? (await ifPossible(kubeadmServer(cluster)));
  let budgets: Promise<PodDisruptionBudget[]> | undefined;
  const readBudgets = () => (budgets ??= kube.of(PodDisruptionBudgets).list());
  return { cluster, snapshot, desired, server, serverVersion: gitVersion, budgets: readBudgets };
}

async function checkKey({ cluster }: CheckContext): Promise<CheckResult[]> {
  const { fingerprint } = await cluster.settings.privateKey();
  return [comparisonResult('key', 'ok', { found: fingerprint, required: 'a private key with no passphrase' })];
}

async function checkBastion({ cluster, snapshot }: CheckContext): Promise<CheckResult[]> {
  const bastion = snapshot.fleet && (await cluster.settings.bastion(snapshot.fleet.spec.ssh));
  if (!bastion) return [];
  (await SshConnection.openBastion(bastion)).close();
  const found = `${bastion.username} logs in to ${bastion.address}`;
  return [comparisonResult('bastion', 'ok', { found, required: 'a login under its pinned host key' })];
}

async function checkRelease({ cluster, snapshot, serverVersion }: CheckContext): Promise<CheckResult[]> {
  if (!snapshot.fleet) return [skipped('release', 'there is no valid fleet')];
  return [skewResult(await cluster.settings.release(snapshot.fleet.spec.release), serverVersion)];
}

async function checkNetwork({ cluster }: CheckContext): Promise<CheckResult[]> {
  if (!(await cluster.settings.openShift.isDetected())) return networkResults(await cluster.kube.of(DaemonSets).list());
  const { facts } = await cluster.settings.desiredDespiteWmco().catch(() => ({ facts: undefined }));
  if (!facts?.overlay) return [skipped('pod network', 'the settings must be corrected first')];
  return [comparisonResult('pod network', 'ok', { found: "OVN's hybrid overlay", required: 'that, on OpenShift' })];
}

/** Returns the problems and warnings that the reconciler would report, except those already reported. */
function checkSettings({ snapshot }: CheckContext, reported: CheckResult[]): CheckResult[] {
  const as = (outcome: CheckResult['outcome']) => (problem: { reason: Reason; message: string }) => {
    return { check: 'settings', outcome, reason: problem.reason, message: problem.message };
  };
  const problems = listFleetProblems(snapshot).filter(
    ({ message }) => !reported.some((one) => one.message === message),
  );
  const results = [...problems.map(as('failed')), ...listFleetWarnings(snapshot).map(as('warning'))];
  if (problems.length > 0 || !snapshot.desired) return results;
  return [comparisonResult('settings', 'ok', { found: 'valid', required: 'a valid fleet and host list' }), ...results];
}

async function checkNode(
  { cluster, snapshot, budgets, serverVersion }: CheckContext,
  host: HostRecord,
): Promise<CheckResult[]> {
  const node = findHostNode(host, snapshot.nodes);
  if (!node || !snapshot.fleet) return [];
  const running = { name: host.status.release ?? 'unknown', kubernetesVersion: node.status?.nodeInfo?.kubeletVersion };
  const found = await readDrainSnapshot(cluster.kube, node, drainPolicy(hostSettings(snapshot.fleet.spec, host), {}));
  return [skewResult(running, serverVersion), drainResult(found, await budgets())];
}

function checkHosts(
  context: CheckContext,
  only: string | undefined,
  canConnect: boolean,
): Promise<SubjectCheckResult[][]> {
  const { snapshot, desired } = context;
  const hosts = selectHosts(wantedRecords({ ...snapshot, desired }), only).filter(
    (host) => only ?? !isOutOfUse(host, snapshot),
  );
  return eachHost(hosts.sort(byName), async (host) => {
    const overSsh = canConnect
      ? await checkHost(context, host)
      : [skipped('SSH', 'it needs the fleet, key and bastion')];
    return withSubject(displayName(host), [...overSsh, ...(await attempt('drain', () => checkNode(context, host)))]);
  });
}

export async function checkFleet(cluster: Cluster, only?: string): Promise<SubjectCheckResult[]> {
  try {
    const context = await readContext(cluster);
    const [key, bastion, ...others] = await Promise.all([
      attempt('key', () => checkKey(context)),
      attempt('bastion', () => checkBastion(context)),
      attempt('release', () => checkRelease(context)),
      attempt('pod network', () => checkNetwork(context)),
    ]);
    const reported = [key, bastion, ...others].flat();
    const canConnect = !!context.snapshot.fleet && [...key, ...bastion].every(({ outcome }) => outcome === 'ok');
    const api = comparisonResult('Kubernetes', 'ok', {
      found: context.serverVersion,
      required: "a cluster with Casement's CRDs",
    });
    const hostFindings = await checkHosts(context, only, canConnect);
    return [
      ...withSubject(CLUSTER_SUBJECT, [api, ...checkSettings(context, reported), ...reported]),
      ...hostFindings.flat(),
    ];
  } catch (error) {
    if (hasReason(error, 'UnknownHost')) throw error;
    return withSubject(CLUSTER_SUBJECT, [
      failed('Kubernetes', error),
      skipped('hosts', 'they are listed in the cluster'),
    ]);
  }
}
