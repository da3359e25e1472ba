// What `status` knows. It reads the cluster alone, so it works while the worker or Temporal is down.

import type { Cluster } from '../clients/cluster/cluster.js';
import { nextCommand } from '../model/attention.js';
import { isPaused } from '../model/fleet.js';
import type { HostSummary } from '../model/host-status.js';
import { byName, displayName, requireHost, type HostRecord } from '../model/host.js';
import { isReady } from '../model/kube-objects.js';
import { CLUSTER_ATTRIBUTE, HOST_ATTRIBUTE } from '../model/names.js';
import { isCordoned } from '../model/node.js';
import { statusOf } from '../model/status.js';

/** Its open run, or else the list of its runs. `workflowsUrl` is the UI's list of all. */
function linkTo(host: HostRecord, cluster: string, workflowsUrl: string): string {
  const { workflow } = host.status;
  if (workflow) return `${workflowsUrl}/${encodeURIComponent(workflow.id)}/${workflow.runId}`;
  const query = `${CLUSTER_ATTRIBUTE}="${cluster}" AND ${HOST_ATTRIBUTE}="${displayName(host)}"`;
  return `${workflowsUrl}?query=${encodeURIComponent(query)}`;
}

function rowOf({ host, node, condition, ready, holdsSlot, stuckSince }: HostSummary) {
  const { nodeName, release, phase = 'Pending', reason, message, since, workflow, lastFailure } = host.status;
  return {
    name: displayName(host),
    address: host.spec.address,
    source: host.spec.source,
    nodeName,
    release,
    phase,
    reason,
    message,
    since,
    conditions: [condition] as const,
    ready,
    nodeReady: isReady(node),
    cordoned: node !== undefined && isCordoned(node),
    holdsSlot,
    workflowId: workflow?.id,
    retryAt: workflow ? undefined : lastFailure?.retryAt,
    stuckSince: stuckSince === undefined ? undefined : new Date(stuckSince).toISOString(),
    next: nextCommand(condition.reason, displayName(host)),
  };
}

export async function readStatus(
  cluster: Pick<Cluster, 'name' | 'view'>,
  { only, workflowsUrl }: { only?: string; workflowsUrl?: string } = {},
) {
  const view = await cluster.view();
  const { condition, hosts, problems, warnings } = statusOf(view);
  const records = hosts.map(({ host }) => host);
  const named = only === undefined ? undefined : requireHost(records, only);
  return {
    release: view.fleet?.spec.release,
    paused: isPaused(view.fleet),
    rollout: { reason: condition.reason, message: condition.message },
    conditions: [condition] as const,
    hosts: hosts
      .filter(({ host }) => !named || host === named)
      .sort((a, b) => byName(a.host, b.host))
      .map((one) => ({ ...rowOf(one), url: workflowsUrl && linkTo(one.host, cluster.name, workflowsUrl) })),
    problems,
    warnings,
  };
}

export type StatusReport = Awaited<ReturnType<typeof readStatus>>;
export type HostRow = StatusReport['hosts'][number];

/** The problems that neither the headline nor a host's own line shows. */
export function otherProblems({ problems, rollout, hosts }: StatusReport): StatusReport['problems'] {
  const shown = [rollout.message, ...hosts.map(({ conditions: [ready] }) => ready.message)];
  return problems.filter(
    ({ reason, message }) => reason !== 'HostsNeedAttention' && !shown.some((text) => text.startsWith(message)),
  );
}
