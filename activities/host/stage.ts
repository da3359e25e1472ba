import type { HostRecord } from '../../model/api/host.js';
import { isUnverified, operationOf } from '../../model/api/operation.js';
import type { Run } from '../../model/contract/progress.js';
import type { Boot } from '../../model/desired-state/boot.js';
import { targetOfFleet } from '../../model/desired-state/desired.js';
import { PATHS } from '../../model/desired-state/paths.js';
import { costOf, liveChanges, planChanges, type Change, type Cost } from '../../model/desired-state/plan.js';
import { summaryOf, type Target, type TargetSummary } from '../../model/desired-state/resources.js';
import { isOutOfService } from '../../model/reconcile/fleet-config.js';
import { isProvenOnNode } from '../../model/rollout/rollout.js';
import { liveUpgradeWaitReason } from '../../model/rollout/wait-reason.js';
import { assertDrained, onDrainedHost } from '../drain/disruption.js';
import { withHostLock } from '../locking/host-lock.js';
import { cancellation } from '../shared/activity.js';
import type { Engine } from '../shared/engine.js';
import { assertProbeAdmitted } from '../verification/probe.js';
import { onHost } from './connect.js';
import { targetResolver } from './payloads.js';

export interface Plan {
  target: TargetSummary;
  /** No node has passed its probation on it yet. */
  isUnproven: boolean;
  /** What a halt would name. */
  fleetTarget: string;
  changes: Change[];
  cost?: Cost;
  /** The changes that need not wait for a drain. */
  live: Change[];
  /** An earlier run left the node in mid-change. */
  unverified: boolean;
  /** Set where the node can go to a new target with no drain: at once, or after a first host has. */
  liveAdvance?: 'now' | 'later';
}

interface Prepared {
  target: TargetSummary;
  restartingFrom?: Boot;
}

function planOf(target: Target, changes: Change[], host: HostRecord, committed?: Target | null) {
  const [cost, unverified] = [costOf(changes), isUnverified(host)];
  const isAdvance = !!committed && committed.fingerprint !== target.fingerprint;
  // No part of a new target goes ahead of its drain, and nothing is started outside a switch that can be undone.
  const live = unverified || (isAdvance && cost !== 'live') ? [] : liveChanges(changes);
  return {
    plan: { target: summaryOf(target), changes, cost, live, unverified },
    isLiveAdvance: isAdvance && live.length > 0 && !operationOf(host, 'RollingBack'),
  };
}

/** A node is probed after each outage, and so after a disruptive change or a restart. */
const willBeProbed = ({ cost = 'live' }: Pick<Plan, 'cost'>, { action }: Run) => cost !== 'live' || action === 'reboot';

export function stageActivities(engine: Engine) {
  const { cluster } = engine;
  const resolve = targetResolver(engine);

  /** A node that is out of service or has failed has nothing to lose, so only its uncordon waits for the probe. */
  const serves = async (host: HostRecord) =>
    !operationOf(host, 'RollingBack') && !isOutOfService(host, await cluster.nodes.of(host));

  return {
    /** For a host that has never been a node: uploads, enables features, and begins the restart that they may need. */
    prepareHost: withHostLock(engine, async (work, fingerprint: string): Promise<Prepared | undefined> => {
      const found = await resolve(work.host, fingerprint, undefined, true);
      if (!found) return undefined;
      const { target, payloads } = found;
      return onDrainedHost(engine, work, 'down', async (windows) => {
        const { restartNeeded, boot } = await windows.prepare(target, payloads);
        if (!restartNeeded) return { target: summaryOf(target) };
        await assertDrained(engine, work, 'down');
        await windows.restartNow();
        return { target: summaryOf(target), restartingFrom: boot };
      });
    }),

    /** Puts a target's files on the host, verified, beside those in use, and plans the switch. */
    stageFiles: withHostLock(engine, ({ step, host }, fingerprint: string, joins?: boolean) =>
      onHost(cluster, host, cancellation(), async (windows): Promise<Plan | undefined> => {
        const stored = (await windows.fileExists(PATHS.manifest)) ? await windows.targets() : undefined;
        const found = await resolve(host, fingerprint, stored, joins);
        if (!found) return undefined;
        const { goal, target, payloads } = found;
        const changes = planChanges(target, await windows.stage(target, payloads));
        const { plan, isLiveAdvance } = planOf(target, changes, host, stored?.committed);
        // With no goal, the target is one that the host had before. A rollback waits for no first host and halts nothing.
        if (!goal) return { ...plan, fleetTarget: fingerprint, isUnproven: false };
        if (willBeProbed(plan, step) && (await serves(host))) await assertProbeAdmitted(cluster, host, goal);
        const view = await cluster.view('cached');
        const wanted = view.goal ?? goal;
        const waits = isLiveAdvance && !step.byHand && liveUpgradeWaitReason(host, wanted, view);
        return {
          ...plan,
          fleetTarget: targetOfFleet(goal),
          isUnproven: !isProvenOnNode(wanted, view),
          ...(isLiveAdvance && { liveAdvance: waits ? 'later' : 'now' }),
        };
      }),
    ),
  };
}
