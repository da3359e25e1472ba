// Audits compare a host with its record. They change nothing, on the host or in the cluster.

import type { HostRecord } from '../../model/api/host.js';
import { OPERATIONS } from '../../model/contract/operations.js';
import { YIELDED, type Run, type SlotNeed } from '../../model/contract/progress.js';
import type { Observation } from '../../model/desired-state/observation.js';
import { liveChanges } from '../../model/desired-state/plan.js';
import { matchesRecord } from '../../model/reconcile/inspection.js';
import { isAtRest } from '../../model/reconcile/next-step.js';
import { CasementError } from '../../model/util/errors.js';
import { withHostLock } from '../locking/host-lock.js';
import { activity, cancellation } from '../shared/activity.js';
import type { Engine } from '../shared/engine.js';
import { onHost } from './connect.js';

export function auditActivities(engine: Engine) {
  const { cluster } = engine;

  /** Returns `undefined` if the host cannot be inspected. The next run reports why. */
  const observe = (host: HostRecord): Promise<Observation | undefined> =>
    onHost(cluster, host, cancellation(), (windows) => windows.inspect()).catch(() => undefined);

  async function isAsRunFoundIt({ action }: Run, purpose: SlotNeed['purpose'], host: HostRecord): Promise<boolean> {
    const [observed, { goal }] = await Promise.all([observe(host), cluster.settings.situation()]);
    // A Machine is replaced because it cannot be reached.
    if (action === 'replace') return !observed;
    if (!observed) return false;
    if (!goal || !OPERATIONS[action].changesRevision || purpose === 'join') return true;
    // A repair plans again when it gets its slot, so only what needs no drain is news to it.
    return matchesRecord(host, observed, goal, purpose === 'repair' ? liveChanges : undefined);
  }

  return {
    /** Takes no lock. Any doubt is `false`, which leaves the reporting to a run that holds the lock. */
    isConverged: activity(async (run: Run): Promise<boolean> => {
      const host = await cluster.hosts.get(run.host);
      const view = await cluster.viewOf(host);
      if (!view.goal || !isAtRest(run, host, view)) return false;
      const observed = await observe(host);
      return observed !== undefined && matchesRecord(host, observed, view.goal);
    }),

    /** Ends a waiting run whose host has changed meanwhile, so that the next run repairs or reports that. */
    auditWaitingHost: withHostLock(engine, async ({ step, host }, purpose: SlotNeed['purpose']) => {
      if (await isAsRunFoundIt(step, purpose, host)) return;
      cancellation().throwIfAborted();
      throw new CasementError(YIELDED, 'Starting over, because an audit found that the host has changed');
    }),
  };
}
