import type { HostRecord } from '../../model/api/host.js';
import { isUnverified, findOperation } from '../../model/api/operation.js';
import type { Run } from '../../model/contract/progress.js';
import type { Boot } from '../../model/desired-state/boot.js';
import { fleetFingerprint } from '../../model/desired-state/desired.js';
import { PATHS } from '../../model/desired-state/paths.js';
import {
  highestCost,
  liveChanges,
  planChanges,
  type PlannedChange,
  type Cost,
} from '../../model/desired-state/plan.js';
import { summarizeTarget, type Target, type TargetSummary } from '../../model/desired-state/resources.js';
import { isOutOfService } from '../../model/reconcile/fleet-config.js';
import { isProvenOnNode } from '../../model/rollout/rollout.js';
import { liveUpgradeWaitReason } from '../../model/rollout/wait-reason.js';
import { assertDrained, onDrainedHost } from '../drain/disruption.js';
import { withHostLock } from '../locking/host-lock.js';
import { cancellation } from '../common/activity.js';
import type { Engine } from '../common/engine.js';
import { assertProbeAdmitted } from '../verification/probe.js';
import { onHost } from './connect.js';
import { targetResolver } from './payloads.js';

export interface Plan {
  target: TargetSummary;
  /** No node has passed its probation on this target yet. */
  isUnproven: boolean;
  /** The fleet-wide fingerprint of the target, which is what a halt names. */
  fleetTarget: string;
  changes: PlannedChange[];
  cost?: Cost;
  /** The changes that need not wait for a drain. */
  live: PlannedChange[];
  /** An earlier run left a change unfinished. */
  unverified: boolean;
  /** Set if the node can reach a new target without a drain: `now`, or `later` if another host must try it first. */
  liveAdvance?: 'now' | 'later';
}

interface Prepared {
  target: TargetSummary;
  restartingFrom?: Boot;
}

function buildPlan(target: Target, changes: PlannedChange[], host: HostRecord, committed?: Target | null) {
  const [cost, unverified] = [highestCost(changes), isUnverified(host)];
  const isAdvance = !!committed && committed.fingerprint !== target.fingerprint;
  // No part of a new target is applied before its drain, and no service starts outside a switch that can be undone.
  const live = unverified || (isAdvance && cost !== 'live') ? [] : liveChanges(changes);
  return {
    plan: { target: summarizeTarget(target), changes, cost, live, unverified },
    isLiveAdvance: isAdvance && live.length > 0 && !findOperation(host, 'RollingBack'),
  };
}

/** A node is probed after each outage, and so after a disruptive change or a restart. */
const willBeProbed = ({ cost = 'live' }: Pick<Plan, 'cost'>, { action }: Run) => cost !== 'live' || action === 'reboot';

export function stageActivities(engine: Engine) {
  const { cluster } = engine;
  const resolve = targetResolver(engine);

  /** Reports whether the node serves. One that does not has nothing to lose, so only its uncordon waits for a probe. */
  const serves = async (host: HostRecord) =>
    !findOperation(host, 'RollingBack') && !isOutOfService(host, await cluster.nodes.of(host));

  return {
    /** Prepares a host that has never been a node: uploads files, enables features, and restarts it if they need that. */
    prepareHost: withHostLock(engine, async (work, fingerprint: string): Promise<Prepared | undefined> => {
      const found = await resolve(work.host, fingerprint, undefined, true);
      if (!found) return undefined;
      const { target, payloads } = found;
      return onDrainedHost(engine, work, 'down', async (windows) => {
        const { restartNeeded, boot } = await windows.prepare(target, payloads);
        if (!restartNeeded) return { target: summarizeTarget(target) };
        await assertDrained(engine, work, 'down');
        await windows.restartNow();
        return { target: summarizeTarget(target), restartingFrom: boot };
      });
    }),

    /** Uploads and verifies a target's files beside those in use, and plans the switch. */
    stageFiles: withHostLock(engine, ({ step, host }, fingerprint: string, joins?: boolean) =>
      onHost(cluster, host, cancellation(), async (windows): Promise<Plan | undefined> => {
        const stored = (await windows.fileExists(PATHS.manifest)) ? await windows.targets() : undefined;
        const found = await resolve(host, fingerprint, stored, joins);
        if (!found) return undefined;
        const { desired, target, payloads } = found;
        const changes = planChanges(target, await windows.stage(target, payloads));
        const { plan, isLiveAdvance } = buildPlan(target, changes, host, stored?.committed);
        // With no desired configuration this is a rollback, which waits for no other host and halts nothing.
        if (!desired) return { ...plan, fleetTarget: fingerprint, isUnproven: false };
        if (willBeProbed(plan, step) && (await serves(host))) await assertProbeAdmitted(cluster, host, desired);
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
  };
}
