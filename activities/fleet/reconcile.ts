// The reconciler's one activity.

import { isSameJson } from '../../clients/cluster/update.js';
import { OpenRuns } from '../../clients/temporal/open-runs.js';
import type { Problem } from '../../model/api/fleet.js';
import { displayName, type HostRecord } from '../../model/api/host.js';
import { hostWorkflowId, type HostAction } from '../../model/contract/names.js';
import { requeueAfterMs } from '../../model/contract/pacing.js';
import { auditIntervalMs, planAudits, type AuditState } from '../../model/reconcile/audit.js';
import type { FleetSnapshot, ReconcilerSnapshot } from '../../model/reconcile/fleet-config.js';
import { nextStep, type NextStep } from '../../model/reconcile/next-step.js';
import { soakEnd } from '../../model/rollout/canaries.js';
import { currentRollout } from '../../model/rollout/rollout.js';
import { nextFleetStatus, withStatus } from '../../model/status/fleet-status.js';
import { sortErrors } from '../../model/status/host-errors.js';
import { errorMessage } from '../../model/util/errors.js';
import { activity } from '../common/activity.js';
import type { Engine } from '../common/engine.js';
import { AddOns } from './add-ons.js';
import { Attempts } from './attempts.js';
import { HostUpkeep } from './host-upkeep.js';
import { publishFleetStatus } from './publish-status.js';

const IDLE_MS = 60_000;
/** The interval while runs are open. A terminated run changes nothing in the cluster, so only polling finds it. */
const BUSY_MS = 5000;
const SOON_MS = 2000;
/** The interval after an error. No watch reports that a permission has been granted or a webhook repaired. */
const AFTER_ERROR_MS = 10_000;
/** Temporal refuses a workflow more than 2,000 open children, and these count until it continues as new. */
const MAX_STARTS = 250;

export interface RunToStart {
  host: string;
  name: string;
  action: HostAction;
  workflowId: string;
  /** The run only checks for drift; nothing is known to differ. */
  isAudit?: boolean;
}

export interface ReconcileResult {
  starts: RunToStart[];
  requeueMs: number;
  summary: string;
  audited?: AuditState;
}

function soakLeftMs({ desired, now }: FleetSnapshot): number {
  const canary = desired?.fleet.spec.rollout.canary;
  const left = desired && canary ? soakEnd(currentRollout(desired), canary) - now : 0;
  return left > 0 ? left : Infinity;
}

const listRecordedRuns = (hosts: HostRecord[]) =>
  hosts.flatMap(({ name, status: { workflow } }) =>
    workflow ? [{ host: name, workflowId: workflow.id, runId: workflow.runId }] : [],
  );

export function fleetActivities(engine: Engine) {
  const { cluster, runs, log } = engine;
  const addOns = new AddOns(cluster);
  const [recordedRuns, dueRuns] = [new OpenRuns(runs), new OpenRuns(runs)];
  const attempts = new Attempts();
  let lastProblems = '';

  async function busyHosts({ hosts, slotHolders }: FleetSnapshot): Promise<string[]> {
    const recorded = listRecordedRuns(hosts);
    const open = await recordedRuns.filterOpen(recorded, ({ host }) => slotHolders.includes(host));
    // A run that ended after the hosts were listed still counts as busy. Its end triggers another reconcile.
    const isBusy = async (run: (typeof recorded)[number]) =>
      open.has(run) ||
      (await cluster.hosts.find(run.host).catch(() => undefined))?.status.workflow?.runId !== run.runId;
    return (await Promise.all(recorded.map(async (run) => ((await isBusy(run)) ? run.host : [])))).flat();
  }

  async function takeSnapshot(read: FleetSnapshot, hosts: HostRecord[]) {
    const snapshot = { ...read, hosts };
    const busy = await busyHosts(snapshot);
    const {
      problems = [],
      keyChangedAt,
      hasCredentials,
    } = snapshot.desired ? await addOns.keep(snapshot.desired, snapshot) : {};
    // If the spec changed after the snapshot was read, the status is left to the reconcile that this triggers.
    const status = await cluster.settings.updateFleetStatus((present, spec) =>
      isSameJson(spec, snapshot.fleet?.spec)
        ? { ...nextFleetStatus(snapshot, present), ...(!hasCredentials && { lastGood: present.lastGood }) }
        : present,
    );
    return { snapshot: { ...withStatus(snapshot, status ?? {}), busy, keyChangedAt }, problems };
  }

  function runToStart(host: HostRecord, step: NextStep): RunToStart[] {
    if (step.do === 'wait') return [];
    const action = step.do === 'start' ? step.action : 'upgrade';
    const workflowId = hostWorkflowId(cluster.name, host.name, action);
    return [{ host: host.name, name: displayName(host), action, workflowId, isAudit: step.do === 'audit' }];
  }

  /** Picks the runs that have not started yet. Those over the limit wait for the next reconcile or their next audit. */
  async function toStart(due: RunToStart[], { busy, hosts }: ReconcilerSnapshot) {
    const begun = await dueRuns.filterOpen(due);
    const missing = due.filter((start) => !begun.has(start)).sort((a, b) => Number(a.isAudit) - Number(b.isAudit));
    const [starts, deferred] = [missing.slice(0, MAX_STARTS), missing.slice(MAX_STARTS)];
    const isSoon = [...begun].some(({ host }) => !busy.includes(host));
    const waitMs = due.length + busy.length > 0 ? requeueAfterMs(hosts.length, isSoon ? SOON_MS : BUSY_MS) : IDLE_MS;
    return { starts, deferred, waitMs: deferred.length > 0 ? 0 : waitMs };
  }

  function logProblems(problems: Problem[]): void {
    if (JSON.stringify(problems) !== lastProblems)
      for (const { reason, message, host } of problems) log.warn({ reason, host }, message);
    lastProblems = JSON.stringify(problems);
  }

  /** Writes the labels, the certificates' approvals and every status. An error on one object stops no other. */
  async function publish(
    upkeep: HostUpkeep,
    snapshot: ReconcilerSnapshot,
    steps: Map<HostRecord, NextStep>,
    found: Problem[],
  ) {
    const updated = await upkeep.maintain(snapshot, steps);
    const errors = sortErrors([...found, ...upkeep.errors]);
    const status = await publishFleetStatus(cluster, updated, errors).catch((error: unknown) => {
      log.warn(`Cannot write the fleet's status: ${errorMessage(error)}`);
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
    reconcileFleet: activity(async (before?: AuditState): Promise<ReconcileResult> => {
      const upkeep = new HostUpkeep(engine, attempts);
      const read = await cluster.snapshot();
      const { snapshot, problems } = await takeSnapshot(read, await upkeep.syncRecords(read));

      const { due, audited } = planAudits(snapshot, before);
      const writable = snapshot.hosts.filter((host) => upkeep.mayRunOn(host));
      const steps = new Map(writable.map((host) => [host, nextStep(host, snapshot, due.includes(host.name))]));
      const { summary, hasErrors } = await publish(upkeep, snapshot, steps, problems);

      // A host whose status could not be written just now gets no run.
      const open = [...steps].filter(([host]) => upkeep.mayRunOn(host));
      const dueStarts = open.flatMap(([host, step]) => runToStart(host, step));
      const { starts, deferred, waitMs } = await toStart(dueStarts, snapshot);
      const hostWaits = open.flatMap(([, step]) => (step.do === 'wait' && step.until ? step.until - snapshot.now : []));
      const waits = [waitMs, soakLeftMs(snapshot), auditIntervalMs(snapshot), ...hostWaits];
      if (hasErrors) waits.push(requeueAfterMs(snapshot.hosts.length, AFTER_ERROR_MS));
      const recorded = listRecordedRuns(snapshot.hosts);
      if (recorded.length > 0) await runs.ensureMutex(recorded);
      const skipped = snapshot.hosts.filter((host) => !upkeep.mayRunOn(host)).map(({ name }) => name);
      const unaudited = [...deferred.map(({ host }) => host), ...skipped];
      return {
        starts,
        audited: { ...audited, down: audited.down.filter((name) => !unaudited.includes(name)) },
        requeueMs: Math.min(...waits),
        summary,
      };
    }),
  };
}
