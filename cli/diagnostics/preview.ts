// The dry run of "casement plan". It follows a real run's path as far as the plan, and writes nothing to the cluster.

import { gatherFacts, onHost } from '../../activities/host/connect.js';
import type { Cluster } from '../../clients/cluster/cluster.js';
import { displayName, selectHosts, type HostRecord } from '../../model/api/host.js';
import { preflight } from '../../model/checks/preflight.js';
import { NODE_MANAGER_SERVICE } from '../../model/contract/names.js';
import type { ReasonAndMessage } from '../../model/contract/progress.js';
import { desiredHost } from '../../model/desired-state/desired.js';
import { highestCost, previewChanges, type PlannedChange, type Cost } from '../../model/desired-state/plan.js';
import { conflictError } from '../../model/identity/conflicts.js';
import type { FleetSnapshot, DesiredConfig } from '../../model/reconcile/fleet-config.js';
import { findHostNode, hasJoined } from '../../model/reconcile/host-state.js';
import { isUnlisted, wantsRemoval } from '../../model/reconcile/removals.js';
import { isKeyDue, KEY_CHANGE } from '../../model/reconcile/ssh-keys.js';
import { wantedRecords } from '../../model/reconcile/records.js';
import { isServiceSuperseded } from '../../model/rollout/live-settings.js';
import { listFleetProblems, listFleetWarnings } from '../../model/status/status.js';
import { CasementError } from '../../model/util/errors.js';
import { eachHost, isOutOfUse } from './each-host.js';

export interface Preview {
  host: string;
  address: string;
  action: 'none' | 'provision' | 'upgrade' | 'deconfigure';
  cost?: Cost;
  changes: Pick<PlannedChange, 'cost' | 'summary'>[];
  error?: ReasonAndMessage;
}

async function previewHost(cluster: Cluster, desired: DesiredConfig, host: HostRecord, snapshot: FleetSnapshot) {
  const contact = await onHost(cluster, host, undefined, (windows) => gatherFacts(windows, host, desired));
  const identity = preflight({ host, ...contact, clusterId: desired.facts.id, now: Date.now() });
  const conflict = conflictError(desired, contact.observed);
  if (conflict) throw new CasementError(conflict.reason, conflict.message);
  const live = (summary: string) => ({ cost: 'live', summary }) as const;
  const changes = [
    ...previewChanges(desiredHost(desired, { ...identity, machine: host.spec.machine?.name }), contact.observed),
    ...previewChanges(desired.live, contact.observed),
    ...(isServiceSuperseded(host, snapshot) ? [live(`remove service ${NODE_MANAGER_SERVICE}`)] : []),
    ...(isKeyDue(host, snapshot) ? [live(KEY_CHANGE)] : []),
  ];
  const joinedAction = changes.length > 0 ? 'upgrade' : 'none';
  return {
    host: identity.nodeName,
    action: hasJoined(host, findHostNode(host, snapshot.nodes)) ? joinedAction : 'provision',
    cost: highestCost(changes),
    changes: changes.map(({ cost, summary }) => ({ cost, summary })),
  } as const;
}

export async function previewFleet(cluster: Cluster, only?: string) {
  const snapshot = await cluster.snapshot();
  const { desired, instances } = snapshot;
  const problems = listFleetProblems(snapshot);
  if (!desired) return { hosts: [], problems, warnings: [] };

  const preview = async (host: HostRecord): Promise<Preview> => {
    const unchanged: Preview = { host: displayName(host), address: host.spec.address, action: 'none', changes: [] };
    if (isUnlisted(host, instances) || wantsRemoval(host, snapshot)) {
      const changes: Preview['changes'] = [{ cost: 'drain', summary: 'remove the node' }];
      return { ...unchanged, action: 'deconfigure', cost: 'drain', changes };
    }
    if (isOutOfUse(host, snapshot)) return unchanged;
    try {
      return { ...unchanged, ...(await previewHost(cluster, desired, host, snapshot)) };
    } catch (error) {
      if (!(error instanceof CasementError)) throw error;
      return { ...unchanged, error: { reason: error.reason, message: error.message } };
    }
  };

  // Use the entries as they are written now, even if no worker has read them yet.
  const hosts = await eachHost(selectHosts(wantedRecords(snapshot), only), preview);
  return { hosts, problems: only ? [] : problems, warnings: listFleetWarnings(snapshot) };
}
