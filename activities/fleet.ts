// The reconciler's look at the whole fleet.

import type { Cluster } from '../clients/cluster/cluster.js';
import { isSameJson } from '../clients/cluster/update.js';
import { hasReason } from '../model/errors.js';
import { nextFleetStatus, withStatus } from '../model/fleet-status.js';
import { displayName, type HostRecord } from '../model/host.js';
import type { Node } from '../model/kube-objects.js';
import { hostWorkflowId, type HostAction } from '../model/names.js';
import { isJoining, marksPatch } from '../model/node.js';
import { decide, type Decision, type Snapshot } from '../model/reconcile.js';
import { lostRecords, newRecord, specOfEntry } from '../model/records.js';
import { rolloutOf, soakEnd } from '../model/rollout.js';
import { nodeOf, type FleetView } from '../model/situation.js';
import type { Engine } from './engine.js';
import { activity } from './wrap.js';

const IDLE_MS = 60_000;
/** A run that is terminated changes nothing in the cluster, so only looking finds it. */
const BUSY_MS = 5000;
const SOON_MS = 2000;

export interface Start {
  host: string;
  name: string;
  action: HostAction;
  workflowId: string;
}

export interface Review {
  starts: Start[];
  lookAgainMs: number;
  summary: string;
}

/** A run may delete its host's record at any moment. */
function unlessDeleted<T>(update: Promise<T>): Promise<T | undefined> {
  return update.catch((error: unknown) => {
    if (hasReason(error, 'UnknownHost')) return undefined;
    throw error;
  });
}

async function syncRecords(cluster: Cluster, { fleet, instances, frozen, hosts: found, nodes }: FleetView) {
  if (!fleet || frozen.some(({ reason }) => reason === 'NamespaceTerminating')) return found;
  const hosts = [...found];
  for (const lost of lostRecords(nodes, found, fleet.spec)) hosts.push(await cluster.hosts.create(lost));
  for (const entry of instances?.entries ?? []) {
    const spec = specOfEntry(entry, fleet.spec);
    const index = hosts.findIndex((host) => host.spec.address === entry.address);
    const host = hosts[index];
    if (!host) hosts.push(await cluster.hosts.create(newRecord(spec, hosts)));
    else if (!isSameJson({ ...host.spec, ...spec }, host.spec)) {
      hosts[index] = (await unlessDeleted(cluster.hosts.updateSpec(host.name, spec))) ?? host;
    }
  }
  return hosts;
}

function soakLeft({ goal, now }: FleetView): number {
  const canary = goal?.fleet.spec.rollout.canary;
  const left = goal && canary ? soakEnd(rolloutOf(goal), canary) - now : 0;
  return left > 0 ? left : Infinity;
}

export function fleetActivities({ cluster, runs, log }: Engine) {
  let lastProblems = '';

  async function isBusy({ name, status: { workflow } }: HostRecord): Promise<boolean> {
    if (!workflow) return false;
    if (await runs.isOpen({ workflowId: workflow.id, runId: workflow.runId })) return true;
    // If it ended since the list was read, that list is out of date, and the change brings another look.
    return (await cluster.hosts.find(name))?.status.workflow?.runId !== workflow.runId;
  }

  async function takeSnapshot(): Promise<Snapshot> {
    const read = await cluster.view();
    const view = { ...read, hosts: await syncRecords(cluster, read) };
    const busy = await Promise.all(view.hosts.map(async (host) => ((await isBusy(host)) ? [host.name] : [])));
    // A spec that has changed since the view was read brings another look, and must not be judged by this one.
    const status = await cluster.settings.updateFleetStatus((present, spec) =>
      isSameJson(spec, view.fleet?.spec) ? nextFleetStatus(view, present) : present,
    );
    return { ...withStatus(view, status ?? {}), busy: busy.flat() };
  }

  /** Labels and taints are only in the cluster, so they need no SSH, no claim and no workflow. */
  async function syncMarks(host: HostRecord, { goal, nodes }: Snapshot): Promise<void> {
    const patchFor = (node?: Node) =>
      goal && node && host.spec.id && !isJoining(node) ? marksPatch(node, host, goal.fleet.spec.node) : undefined;
    if (patchFor(nodeOf(host, nodes))) await cluster.nodes.change(host, patchFor);
  }

  async function showRest(host: HostRecord, { status }: Decision): Promise<void> {
    if (!status || isSameJson({ ...host.status, ...status }, host.status)) return;
    await unlessDeleted(
      cluster.hosts.updateStatus(host.name, (now) => (isSameJson(now.status, host.status) ? status : {})),
    );
  }

  function logProblems(snapshot: Snapshot): void {
    const problems = snapshot.fleet?.status.problems ?? snapshot.frozen;
    if (JSON.stringify(problems) !== lastProblems)
      for (const { reason, message } of problems) log.warn({ reason }, message);
    lastProblems = JSON.stringify(problems);
  }

  return {
    /** Brings records, labels and statuses up to date, and says which runs are missing. */
    reviewFleet: activity(async (): Promise<Review> => {
      const snapshot = await takeSnapshot();
      const starts: Start[] = [];
      const waits = [snapshot.busy.length > 0 ? BUSY_MS : IDLE_MS, soakLeft(snapshot)];
      for (const host of snapshot.hosts) {
        const decision = decide(host, snapshot);
        await syncMarks(host, snapshot).catch((error: unknown) =>
          log.warn({ host: host.name, err: error }, 'Cannot label'),
        );
        await showRest(host, decision);
        if (decision.retryAt) waits.push(decision.retryAt - snapshot.now);
        if (!decision.start) continue;
        const workflowId = hostWorkflowId(cluster.name, host.name, decision.start);
        const start = { host: host.name, name: displayName(host), action: decision.start, workflowId };
        const underWay = await runs.isOpen({ workflowId });
        waits.push(underWay && !snapshot.busy.includes(host.name) ? SOON_MS : BUSY_MS);
        if (!underWay) starts.push(start);
      }
      logProblems(snapshot);
      const open = snapshot.hosts.flatMap(({ status: { workflow } }) =>
        workflow ? [{ ...workflow, workflowId: workflow.id }] : [],
      );
      if (open.length > 0) await runs.ensureMutex(open);
      return { starts, lookAgainMs: Math.min(...waits), summary: snapshot.fleet?.status.message ?? '' };
    }),
  };
}
