// The reconciler's look at the whole fleet.

import { isSameJson } from '../../clients/cluster/update.js';
import { OpenRuns } from '../../clients/temporal/open-runs.js';
import type { Problem } from '../../model/api/fleet.js';
import { displayName, type HostRecord } from '../../model/api/host.js';
import { hostWorkflowId, type HostAction } from '../../model/contract/names.js';
import { lookGapMs } from '../../model/contract/pacing.js';
import { auditIntervalMs, planAudits, type Audited } from '../../model/reconcile/audit.js';
import type { FleetView } from '../../model/reconcile/fleet-config.js';
import { decide, type Decision, type Snapshot } from '../../model/reconcile/next-step.js';
import { rolloutOf, soakEnd } from '../../model/rollout/rollout.js';
import { nextFleetStatus, withStatus } from '../../model/status/fleet-status.js';
import { sortErrors } from '../../model/status/host-errors.js';
import { messageOf } from '../../model/util/errors.js';
import { activity } from '../shared/activity.js';
import type { Engine } from '../shared/engine.js';
import { AddOns } from './add-ons.js';
import { Attempts } from './attempts.js';
import { HostUpkeep } from './host-upkeep.js';
import { publishFleetStatus } from './publish-status.js';

const IDLE_MS = 60_000;
/** A run that is terminated changes nothing in the cluster, so only looking finds it. */
const BUSY_MS = 5000;
const SOON_MS = 2000;
/** No watch tells when a right has been granted, or a webhook has been mended. */
const AFTER_ERROR_MS = 10_000;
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
  const attempts = new Attempts();
  let lastProblems = '';

  async function busyHosts({ hosts, slotHolders }: FleetView): Promise<string[]> {
    const recorded = runsOf(hosts);
    const open = await recordedRuns.among(recorded, ({ host }) => slotHolders.includes(host));
    // If one ended since the list was read, that list is out of date, and the change brings another look.
    const isBusy = async (run: (typeof recorded)[number]) =>
      open.has(run) ||
      (await cluster.hosts.find(run.host).catch(() => undefined))?.status.workflow?.runId !== run.runId;
    return (await Promise.all(recorded.map(async (run) => ((await isBusy(run)) ? run.host : [])))).flat();
  }

  async function takeSnapshot(read: FleetView, hosts: HostRecord[]) {
    const view = { ...read, hosts };
    const busy = await busyHosts(view);
    const { problems = [], keyChangedAt, hasCredentials } = view.goal ? await addOns.keep(view.goal, view) : {};
    // A spec that has changed since the view was read brings another look, and must not be judged by this one.
    const status = await cluster.settings.updateFleetStatus((present, spec) =>
      isSameJson(spec, view.fleet?.spec)
        ? { ...nextFleetStatus(view, present), ...(!hasCredentials && { lastGood: present.lastGood }) }
        : present,
    );
    return { snapshot: { ...withStatus(view, status ?? {}), busy, keyChangedAt }, problems };
  }

  /** Gives the run that is due on the host, or else when to look at it again. */
  function review(host: HostRecord, decision: Decision, snapshot: Snapshot, isAuditDue: boolean) {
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

  function logProblems(problems: Problem[]): void {
    if (JSON.stringify(problems) !== lastProblems)
      for (const { reason, message, host } of problems) log.warn({ reason, host }, message);
    lastProblems = JSON.stringify(problems);
  }

  return {
    /** Brings records, labels, certificates and statuses up to date, and says which runs are missing. */
    reviewFleet: activity(async (before?: Audited): Promise<Review> => {
      const upkeep = new HostUpkeep(engine, attempts);
      const read = await cluster.view();
      const { snapshot, problems } = await takeSnapshot(read, await upkeep.syncRecords(read));
      const decided = snapshot.hosts.filter((host) => upkeep.mayRunOn(host));
      const decisions = new Map(decided.map((host) => [host, decide(host, snapshot)]));
      const view = await upkeep.maintain(snapshot, decisions);
      const errors = sortErrors([...problems, ...upkeep.errors]);
      const status = await publishFleetStatus(cluster, view, errors).catch((error: unknown) => {
        log.warn(`Cannot write the fleet's status: ${messageOf(error)}`);
        return undefined;
      });
      logProblems(status?.problems ?? snapshot.frozen);

      const { due, audited } = planAudits(snapshot, before);
      const reviews = [...decisions]
        .filter(([host]) => upkeep.mayRunOn(host))
        .map(([host, decision]) => review(host, decision, snapshot, due.includes(host.name)));
      const { starts, putOff, waitMs } = await toStart(
        reviews.flatMap((one) => one.due ?? []),
        snapshot,
      );
      const waits = [waitMs, soakLeft(snapshot), auditIntervalMs(snapshot), ...reviews.map((one) => one.waitMs)];
      if (errors.length > 0) waits.push(lookGapMs(snapshot.hosts.length, AFTER_ERROR_MS));
      const recorded = runsOf(snapshot.hosts);
      if (recorded.length > 0) await runs.ensureMutex(recorded);
      const skipped = snapshot.hosts.filter((host) => !upkeep.mayRunOn(host)).map(({ name }) => name);
      const unaudited = [...putOff.map(({ host }) => host), ...skipped];
      return {
        starts,
        audited: { ...audited, down: audited.down.filter((name) => !unaudited.includes(name)) },
        lookAgainMs: Math.min(...waits),
        summary: status?.message ?? '',
      };
    }),
  };
}
