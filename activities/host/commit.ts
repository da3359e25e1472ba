// Records a verified state, first on the host and then in the cluster.

import { isDeepStrictEqual } from 'node:util';
import { hostSettings } from '../../model/api/host-settings.js';
import type { HostRecord } from '../../model/api/host.js';
import type { StoredTargets } from '../../model/desired-state/observation.js';
import type { Target, TargetSummary } from '../../model/desired-state/resources.js';
import { targetOfHost, type FleetConfig } from '../../model/reconcile/fleet-config.js';
import { lastGoodRevision } from '../../model/rollout/rollout.js';
import { beginProbation } from '../../model/verification/probation.js';
import { withHostLock } from '../locking/host-lock.js';
import type { Engine } from '../common/engine.js';
import { findStoredTarget } from './payloads.js';

/** Returns the target to roll back to if the node fails its probation, or nothing if it needs no probation. */
function findFallback(target: Target, { committed, previous }: StoredTargets): Target | undefined {
  const fallback = previous ?? committed ?? undefined;
  if (fallback?.fingerprint === target.fingerprint) return undefined;
  return isDeepStrictEqual(fallback?.resources, target.resources) ? undefined : fallback;
}

/** Returns the last target that a rollout finished, if the host has had it, and otherwise the one that it leaves. */
function choosePreviousTarget(host: HostRecord, target: Target, { previous }: StoredTargets, { desired }: FleetConfig) {
  const { target: leaving, previousTarget } = host.status;
  if (leaving === target.fingerprint || !leaving) return previousTarget;
  if (previous?.fingerprint === target.fingerprint) return undefined;
  const lastGood = desired && lastGoodRevision(desired);
  const cameFromLastGood = lastGood && previousTarget === targetOfHost(lastGood, host);
  if (!cameFromLastGood) return leaving;
  return previousTarget === target.fingerprint ? undefined : previousTarget;
}

export const commitActivities = (engine: Engine) => ({
  /** Commits the target, and returns whether the node is on probation. If it is, the host keeps its previous files. */
  commitHost: withHostLock(engine, ({ cluster, host, connect }, summary: TargetSummary, mayFallBack: boolean) =>
    connect(async (windows) => {
      const [stored, config] = await Promise.all([windows.targets(), cluster.settings.fleetConfig()]);
      const target = findStoredTarget(stored, summary, host);
      const fallback = mayFallBack ? findFallback(target, stored) : undefined;
      const settings =
        fallback && hostSettings((config.fleet ?? (await cluster.settings.fleetOrLastValid())).spec, host);
      const isWatched = settings && settings.probationMs > 0;
      const previous = isWatched ? fallback : undefined;
      const verifiedAt = await windows.commit(target, { keepHold: host.spec.held, previous });
      const probation = isWatched && beginProbation(settings, await cluster.nodes.of(host), verifiedAt, Date.now());
      const { fingerprint, release, kubernetesVersion, containerdVersion } = target;
      await cluster.hosts.updateStatus(host.name, {
        target: fingerprint,
        previousTarget: choosePreviousTarget(host, target, stored, config),
        release,
        kubernetesVersion,
        containerdVersion,
        ...(target.settings && { settings: target.settings }),
        operation: probation || undefined,
        tryingTarget: undefined,
        pulls: undefined,
        bootstrapTokenIds: undefined,
      });
      return !!isWatched;
    }),
  ),
});
