import { isUnverified, findOperation } from '../../model/api/operation.js';
import { fleetFingerprint } from '../../model/desired-state/desired.js';
import { PATHS } from '../../model/desired-state/paths.js';
import { highestCost, liveChanges, planChanges, type PlannedChange } from '../../model/desired-state/plan.js';
import { summarizeTarget, type Target, type TargetSummary } from '../../model/desired-state/resources.js';
import type { DesiredConfig } from '../../model/reconcile/fleet-config.js';
import { isOutOfService } from '../../model/reconcile/host-state.js';
import { isProvenOnNode } from '../../model/rollout/rollout.js';
import { liveUpgradeWaitReason } from '../../model/rollout/wait-reason.js';
import type { Engine } from '../common/activity.js';
import { assertDrained, onDrainedHost } from '../drain/disruption.js';
import { withHostLock, type LockedHost } from '../locking/host-lock.js';
import { assertProbeAdmitted } from '../verification/probe.js';
import { findTarget } from './payloads.js';

export interface Plan {
  target: TargetSummary;
  /** No node has passed its probation on this target yet. */
  isUnproven: boolean;
  /** The fleet-wide fingerprint of the target, which is what a halt names. */
  fleetTarget: string;
  changes: PlannedChange[];
  cost: PlannedChange['cost'];
  /** The changes that need not wait for a drain. */
  live: PlannedChange[];
  /** An earlier run left a change unfinished. */
  unverified: boolean;
  /** Set if the node can reach a new target without a drain: `now`, or `later` if another host must try it first. */
  liveAdvance?: 'now' | 'later';
}

function buildPlan({ host }: LockedHost, target: Target, changes: PlannedChange[], committed?: Target | null) {
  const cost = highestCost(changes) ?? 'live';
  const unverified = isUnverified(host);
  const isAdvance = !!committed && committed.fingerprint !== target.fingerprint;
  // No part of a new target is applied before its drain, and no service starts outside a switch that can be undone.
  const live = unverified || (isAdvance && cost !== 'live') ? [] : liveChanges(changes);
  return {
    plan: { target: summarizeTarget(target), changes, cost, live, unverified },
    isLiveAdvance: isAdvance && live.length > 0 && !findOperation(host, 'RollingBack'),
  };
}

/** Fails before the drain if the probe pod that follows each outage, a restart included, would be refused. */
async function assertCanBeProbed(locked: LockedHost, { cost }: Pick<Plan, 'cost'>, desired: DesiredConfig) {
  const { cluster, step, host } = locked;
  if (cost === 'live' && step.action !== 'reboot') return;
  // A node that does not serve has nothing to lose, so only its uncordon waits for a probe.
  const serves = !findOperation(host, 'RollingBack') && !isOutOfService(host, await cluster.nodes.of(host));
  if (serves) await assertProbeAdmitted(locked, desired);
}

export const stageActivities = (engine: Engine) => ({
  /** Prepares a host that has never been a node: uploads files, enables features, and restarts it if they need that. */
  prepareHost: withHostLock(engine, async (locked, fingerprint: string) => {
    const found = await findTarget(locked, fingerprint, undefined, true);
    if (!found) return undefined;
    return onDrainedHost(locked, async (windows) => {
      const { restartNeeded, boot } = await windows.prepare(found.target, found.payloads);
      if (restartNeeded) {
        await assertDrained(locked);
        await windows.restartNow();
      }
      return { target: summarizeTarget(found.target), restartingFrom: restartNeeded ? boot : undefined };
    });
  }),

  /** Uploads and verifies a target's files beside those in use, and plans the switch. */
  stageFiles: withHostLock(engine, (locked, fingerprint: string, joins?: boolean) =>
    locked.connect(async (windows): Promise<Plan | undefined> => {
      const { cluster, step, host } = locked;
      const stored = (await windows.fileExists(PATHS.manifest)) ? await windows.targets() : undefined;
      const found = await findTarget(locked, fingerprint, stored, joins);
      if (!found) return undefined;
      const { desired, target, payloads } = found;
      const changes = planChanges(target, await windows.stage(target, payloads));
      const { plan, isLiveAdvance } = buildPlan(locked, target, changes, stored?.committed);
      // With no desired configuration this is a rollback, which waits for no other host and halts nothing.
      if (!desired) return { ...plan, fleetTarget: fingerprint, isUnproven: false };
      await assertCanBeProbed(locked, plan, desired);
      const snapshot = await cluster.snapshot('cached');
      const wanted = snapshot.desired ?? desired;
      const waits = isLiveAdvance && !step.byHand && liveUpgradeWaitReason(host, wanted, snapshot);
      return {
        ...plan,
        fleetTarget: fleetFingerprint(desired),
        isUnproven: !isProvenOnNode(wanted, snapshot),
        ...(isLiveAdvance && { liveAdvance: waits ? 'later' : 'now' }),
      };
    }),
  ),
});
