import { isSameJson } from '../../clients/cluster/update.js';
import { OpenRuns } from '../../clients/temporal/open-runs.js';
import type { Problem } from '../../model/api/fleet.js';
import { displayName, type HostRecord } from '../../model/api/host.js';
import { hostWorkflowId, type HostAction } from '../../model/contract/names.js';
import { requeueAfterMs } from '../../model/contract/pacing.js';
import { auditIntervalMs, planAudits, type AuditState } from '../../model/reconcile/audit.js';
import type { FleetSnapshot, ReconcilerSnapshot } from '../../model/reconcile/fleet-config.js';
import type { NextStep } from '../../model/reconcile/next-step.js';
import { soakEnd } from '../../model/rollout/canaries.js';
import { currentRollout } from '../../model/rollout/rollout.js';
import { sortErrors } from '../../model/status/host-errors.js';
import { nextFleetStatus, withStatus } from '../../model/status/status.js';
import { errorMessage } from '../../model/util/errors.js';
import { activity, type Engine } from '../common/activity.js';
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

type Steps = Map<HostRecord, NextStep>;

/** Returns how long until a soak, a backoff or a removal's grace ends, or the next audit may be due. */
function msUntilNextTimer(snapshot: FleetSnapshot, steps: Steps): number {
  const { desired, now } = snapshot;
  const canary = desired?.fleet.spec.rollout.canary;
  const soakEndsAt = desired && canary ? soakEnd(currentRollout(desired), canary) : 0;
  const waits = [...steps.values()].flatMap((step) => (step.do === 'wait' && step.until ? step.until - now : []));
  return Math.min(soakEndsAt > now ? soakEndsAt - now : Infinity, auditIntervalMs(snapshot), ...waits);
}

const listRecordedRuns = (hosts: HostRecord[]) =>
  hosts.flatMap(({ name, status: { workflow } }) =>
    workflow ? [{ host: name, workflowId: workflow.id, runId: workflow.runId }] : [],
  );

export function fleetActivities(engine: Engine) {
  const { cluster, runs, log } = engine;
  const addOns = new AddOns(cluster);
  const recordedRuns = new OpenRuns(runs);
  const dueRuns = new OpenRuns(runs);
  const attempts = new Attempts();
  let loggedProblems = '';

  async function listBusyHosts({ hosts, slotHolders }: FleetSnapshot): Promise<string[]> {
    const recorded = listRecordedRuns(hosts);
    const open = await recordedRuns.filterOpen(recorded, ({ host }) => slotHolders.includes(host));
    // A run that ended after the hosts were listed still counts as busy. Its end triggers another reconcile.
    const isBusy = async (run: (typeof recorded)[number]) =>
      open.has(run) ||
      (await cluster.hosts.find(run.host).catch(() => undefined))?.status.workflow?.runId !== run.runId;
    return (await Promise.all(recorded.map(async (run) => ((await isBusy(run)) ? run.host : [])))).flat();
  }

  /** Stores the rollout's progress and the pending removals. Returns the snapshot with the new status. */
  async function recordProgress(snapshot: FleetSnapshot, mayFinishRollout = false) {
    // If the spec changed after the snapshot was read, the status is left to the reconcile that this triggers.
    const status = await cluster.settings.updateFleetStatus((present, spec) =>
      isSameJson(spec, snapshot.fleet?.spec)
        ? { ...nextFleetStatus(snapshot, present), ...(!mayFinishRollout && { lastGood: present.lastGood }) }
        : present,
    );
    return withStatus(snapshot, status ?? {});
  }

  /** Writes the fleet's status, logs its problems if they have changed, and returns its message. */
  async function reportStatus(snapshot: FleetSnapshot, errors: Problem[]): Promise<string> {
    const status = await publishFleetStatus(cluster, snapshot, sortErrors(errors)).catch((error: unknown) => {
      log.warn(`Cannot write the fleet's status: ${errorMessage(error)}`);
      return undefined;
    });
    const problems = status?.problems ?? snapshot.frozen;
    if (JSON.stringify(problems) !== loggedProblems)
      for (const { reason, message, host } of problems) log.warn({ reason, host }, message);
    loggedProblems = JSON.stringify(problems);
    return status?.message ?? '';
  }

  /** Picks the runs that have not started yet. Those over the limit wait for the next reconcile or their next audit. */
  async function chooseRuns(steps: Steps, { busy, hosts }: ReconcilerSnapshot) {
    const due = [...steps].flatMap(([host, step]): RunToStart[] => {
      if (step.do === 'wait') return [];
      const action = step.do === 'start' ? step.action : 'upgrade';
      const workflowId = hostWorkflowId(cluster.name, host.name, action);
      return [{ host: host.name, name: displayName(host), action, workflowId, isAudit: step.do === 'audit' }];
    });
    const begun = await dueRuns.filterOpen(due);
    const missing = due.filter((start) => !begun.has(start)).sort((a, b) => Number(a.isAudit) - Number(b.isAudit));
    const deferred = missing.slice(MAX_STARTS).map(({ host }) => host);
    const isSoon = [...begun].some(({ host }) => !busy.includes(host));
    const pollMs = due.length + busy.length > 0 ? requeueAfterMs(hosts.length, isSoon ? SOON_MS : BUSY_MS) : IDLE_MS;
    return { starts: missing.slice(0, MAX_STARTS), deferred, pollMs: deferred.length > 0 ? 0 : pollMs };
  }

  return {
    /**
     * One pass of the controller. It is one activity because all its steps must work from one read of the fleet, which
     * is too large for a workflow's history and holds secrets.
     */
    reconcileFleet: activity(async (before?: AuditState) => {
      const upkeep = new HostUpkeep(engine, attempts);
      const read = await upkeep.syncRecords(await cluster.snapshot());
      const busy = await listBusyHosts(read);
      const kept = read.desired && (await addOns.keep(read.desired, read));
      const snapshot = {
        ...(await recordProgress(read, kept?.hasCredentials)),
        busy,
        keyChangedAt: kept?.keyChangedAt,
      };

      const { due, audited } = planAudits(snapshot, before);
      const { updated, steps } = await upkeep.maintain(snapshot, due);
      const errors = [...(kept?.problems ?? []), ...upkeep.errors];
      const summary = await reportStatus(updated, errors);

      const { starts, deferred, pollMs } = await chooseRuns(steps, snapshot);
      const recorded = listRecordedRuns(snapshot.hosts);
      if (recorded.length > 0) await runs.ensureMutex(recorded);
      const retryMs = errors.length > 0 ? requeueAfterMs(snapshot.hosts.length, AFTER_ERROR_MS) : Infinity;
      const requeueMs = Math.min(pollMs, retryMs, msUntilNextTimer(snapshot, steps));
      // A node that is down and could not get its audit now gets it in a later pass.
      const down = audited.down.filter((name) => !deferred.includes(name) && !upkeep.skipped.has(name));
      return { starts, summary, requeueMs, audited: { ...audited, down } };
    }),
  };
}
