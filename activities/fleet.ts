// The reconciler's look at the whole fleet.

import { isSameJson } from '../clients/cluster/update.js';
import { OpenRuns } from '../clients/temporal/open-runs.js';
import { atMostAtOnce } from '../model/at-once.js';
import { auditIntervalMs, planAudits, type Audited } from '../model/audit.js';
import { nextFleetStatus, withStatus } from '../model/fleet-status.js';
import { displayName, type HostRecord } from '../model/host.js';
import type { Node } from '../model/kube-objects.js';
import { hostWorkflowId, type HostAction } from '../model/names.js';
import { isJoining, marksPatch } from '../model/node.js';
import { lookGapMs } from '../model/pacing.js';
import { decide, type Decision, type Snapshot } from '../model/reconcile.js';
import { rolloutOf, soakEnd } from '../model/rollout.js';
import { nodeOf, type FleetView } from '../model/situation.js';
import { AddOns } from './add-ons.js';
import { pendingRequests } from './certificates.js';
import type { Engine } from './engine.js';
import { RECORDS_AT_ONCE, syncRecords, unlessDeleted } from './records.js';
import { activity } from './wrap.js';

const IDLE_MS = 60_000;
/** A run that is terminated changes nothing in the cluster, so only looking finds it. */
const BUSY_MS = 5000;
const SOON_MS = 2000;
/** Temporal refuses a workflow more than 2,000 open children, and these count until it continues as new. */
const MOST_STARTS = 250;

export interface Start {
  host: string;
  name: string;
  action: HostAction;
  workflowId: string;
  /** Nothing is known to differ. */
  isAudit?: boolean;
}

export interface Review {
  starts: Start[];
  lookAgainMs: number;
  summary: string;
  audited?: Audited;
  /** A kubelet may be waiting for a certificate. */
  hasRequests?: boolean;
}

function soakLeft({ goal, now }: FleetView): number {
  const canary = goal?.fleet.spec.rollout.canary;
  const left = goal && canary ? soakEnd(rolloutOf(goal), canary) - now : 0;
  return left > 0 ? left : Infinity;
}

const runsOf = (hosts: HostRecord[]) =>
  hosts.flatMap(({ name, status: { workflow } }) =>
    workflow ? [{ host: name, workflowId: workflow.id, runId: workflow.runId }] : [],
  );

export function fleetActivities(engine: Engine) {
  const { cluster, runs, log } = engine;
  const addOns = new AddOns(cluster);
  const [recordedRuns, dueRuns] = [new OpenRuns(runs), new OpenRuns(runs)];
  let lastProblems = '';

  async function busyHosts({ hosts, slotHolders }: FleetView): Promise<string[]> {
    const recorded = runsOf(hosts);
    const open = await recordedRuns.among(recorded, ({ host }) => slotHolders.includes(host));
    // If one ended since the list was read, that list is out of date, and the change brings another look.
    const isBusy = async (run: (typeof recorded)[number]) =>
      open.has(run) || (await cluster.hosts.find(run.host))?.status.workflow?.runId !== run.runId;
    return (await Promise.all(recorded.map(async (run) => ((await isBusy(run)) ? run.host : [])))).flat();
  }

  async function takeSnapshot(): Promise<Snapshot> {
    const read = await cluster.view();
    const view = { ...read, hosts: await syncRecords(cluster, read) };
    const busy = await busyHosts(view);
    const { problems: ofAddOns, keyChangedAt } = view.goal ? await addOns.keep(view.goal, view) : {};
    // A spec that has changed since the view was read brings another look, and must not be judged by this one.
    const status = await cluster.settings.updateFleetStatus((present, spec) =>
      isSameJson(spec, view.fleet?.spec) ? nextFleetStatus(view, present, ofAddOns) : present,
    );
    return { ...withStatus(view, status ?? {}), busy, keyChangedAt };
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

  /** A host's copy of a halt serves only to outlast the fleet's status. */
  async function forgetLiftedHalt({ name, status }: HostRecord, { goal }: Snapshot): Promise<void> {
    const { rollout, halt } = goal?.fleet.status ?? {};
    if (!status.halt || !rollout || halt?.target === status.halt.target) return;
    await unlessDeleted(
      cluster.hosts.updateStatus(name, (now) => (isSameJson(now.status.halt, status.halt) ? { halt: undefined } : {})),
    );
  }

  /** Gives the run that is due on the host, or else when to look at it again. */
  async function review(host: HostRecord, snapshot: Snapshot, isAuditDue: boolean) {
    const decision = decide(host, snapshot);
    await syncMarks(host, snapshot).catch((error: unknown) =>
      log.warn({ host: host.name, err: error }, 'Cannot label'),
    );
    await showRest(host, decision);
    await forgetLiftedHalt(host, snapshot);
    const waitMs = decision.retryAt ? decision.retryAt - snapshot.now : Infinity;
    const action =
      decision.start ?? (isAuditDue && (decision.retryAt ?? Infinity) === Infinity ? 'upgrade' : undefined);
    if (!action) return { waitMs };
    const workflowId = hostWorkflowId(cluster.name, host.name, action);
    const due: Start = { host: host.name, name: displayName(host), action, workflowId, isAudit: !decision.start };
    return { due, waitMs: Infinity };
  }

  /** Leaves out those that have begun. What is over the limit starts at the next look, or at its next audit. */
  async function toStart(due: Start[], { busy, hosts }: Snapshot) {
    const begun = await dueRuns.among(due);
    const missing = due.filter((start) => !begun.has(start)).sort((a, b) => Number(a.isAudit) - Number(b.isAudit));
    const [starts, putOff] = [missing.slice(0, MOST_STARTS), missing.slice(MOST_STARTS)];
    const isSoon = [...begun].some(({ host }) => !busy.includes(host));
    const waitMs = due.length + busy.length > 0 ? lookGapMs(hosts.length, isSoon ? SOON_MS : BUSY_MS) : IDLE_MS;
    return { starts, putOff, waitMs: putOff.length > 0 ? 0 : waitMs };
  }

  function logProblems(snapshot: Snapshot): void {
    const problems = snapshot.fleet?.status.problems ?? snapshot.frozen;
    if (JSON.stringify(problems) !== lastProblems)
      for (const { reason, message } of problems) log.warn({ reason }, message);
    lastProblems = JSON.stringify(problems);
  }

  return {
    /** Brings records, labels and statuses up to date, and says which runs are missing. */
    reviewFleet: activity(async (before?: Audited): Promise<Review> => {
      const asked = pendingRequests(engine, 'all').then(
        ({ length }) => length > 0,
        () => true,
      );
      const [snapshot, hasRequests] = await Promise.all([takeSnapshot(), asked]);
      const { due, audited } = planAudits(snapshot, before);
      const inTurn = atMostAtOnce(RECORDS_AT_ONCE);
      const reviews = await Promise.all(
        snapshot.hosts.map((host) => inTurn(() => review(host, snapshot, due.includes(host.name)))),
      );
      const { starts, putOff, waitMs } = await toStart(
        reviews.flatMap((one) => one.due ?? []),
        snapshot,
      );
      const waits = [waitMs, soakLeft(snapshot), auditIntervalMs(snapshot), ...reviews.map((one) => one.waitMs)];
      logProblems(snapshot);
      const recorded = runsOf(snapshot.hosts);
      if (recorded.length > 0) await runs.ensureMutex(recorded);
      return {
        starts,
        audited: { ...audited, down: audited.down.filter((name) => !putOff.some(({ host }) => host === name)) },
        hasRequests,
        lookAgainMs: Math.min(...waits),
        summary: snapshot.fleet?.status.message ?? '',
      };
    }),
  };
}
