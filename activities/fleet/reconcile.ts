// The reconciler's one activity.

import { isSameJson } from '../../clients/cluster/update.js';
import { OpenRuns } from '../../clients/temporal/open-runs.js';
import type { Problem } from '../../model/api/fleet.js';
import { displayName, type HostRecord } from '../../model/api/host.js';
import { hostWorkflowId, type HostAction } from '../../model/contract/names.js';
import { lookGapMs } from '../../model/contract/pacing.js';
import { auditIntervalMs, planAudits, type Audited } from '../../model/reconcile/audit.js';
import type { FleetView, Snapshot } from '../../model/reconcile/fleet-config.js';
import { nextStep, type NextStep } from '../../model/reconcile/next-step.js';
import { soakEnd } from '../../model/rollout/canaries.js';
import { currentRollout } from '../../model/rollout/rollout.js';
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
  const left = goal && canary ? soakEnd(currentRollout(goal), canary) - now : 0;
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

  function runToStart(host: HostRecord, step: NextStep): Start[] {
    if (step.do === 'wait') return [];
    const action = step.do === 'start' ? step.action : 'upgrade';
    const workflowId = hostWorkflowId(cluster.name, host.name, action);
    return [{ host: host.name, name: displayName(host), action, workflowId, isAudit: step.do === 'audit' }];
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

  /** Writes the labels, the certificates' approvals and every status. An error on one object stops no other. */
  async function publish(upkeep: HostUpkeep, snapshot: Snapshot, steps: Map<HostRecord, NextStep>, found: Problem[]) {
    const view = await upkeep.maintain(snapshot, steps);
    const errors = sortErrors([...found, ...upkeep.errors]);
    const status = await publishFleetStatus(cluster, view, errors).catch((error: unknown) => {
      log.warn(`Cannot write the fleet's status: ${messageOf(error)}`);
      return undefined;
    });
    logProblems(status?.problems ?? snapshot.frozen);
    return { summary: status?.message ?? '', hasErrors: errors.length > 0 };
  }

  return {
    /**
     * One pass of the controller: updates the records and add-ons, decides each host's next step, writes the statuses,
     * and returns the runs to start. It is one activity because all of that must come from one read of the fleet,
     * which is too large for a workflow's history and holds secrets.
     */
    reconcileFleet: activity(async (before?: Audited): Promise<Review> => {
      const upkeep = new HostUpkeep(engine, attempts);
      const read = await cluster.view();
      const { snapshot, problems } = await takeSnapshot(read, await upkeep.syncRecords(read));

      const { due, audited } = planAudits(snapshot, before);
      const writable = snapshot.hosts.filter((host) => upkeep.mayRunOn(host));
      const steps = new Map(writable.map((host) => [host, nextStep(host, snapshot, due.includes(host.name))]));
      const { summary, hasErrors } = await publish(upkeep, snapshot, steps, problems);

      // A host whose status could not be written just now gets no run.
      const open = [...steps].filter(([host]) => upkeep.mayRunOn(host));
      const dueStarts = open.flatMap(([host, step]) => runToStart(host, step));
      const { starts, putOff, waitMs } = await toStart(dueStarts, snapshot);
      const hostWaits = open.flatMap(([, step]) => (step.do === 'wait' && step.until ? step.until - snapshot.now : []));
      const waits = [waitMs, soakLeft(snapshot), auditIntervalMs(snapshot), ...hostWaits];
      if (hasErrors) waits.push(lookGapMs(snapshot.hosts.length, AFTER_ERROR_MS));
      const recorded = runsOf(snapshot.hosts);
      if (recorded.length > 0) await runs.ensureMutex(recorded);
      const skipped = snapshot.hosts.filter((host) => !upkeep.mayRunOn(host)).map(({ name }) => name);
      const unaudited = [...putOff.map(({ host }) => host), ...skipped];
      return {
        starts,
        audited: { ...audited, down: audited.down.filter((name) => !unaudited.includes(name)) },
        lookAgainMs: Math.min(...waits),
        summary,
      };
    }),
  };
}
