// Builds the report of `status`. It reads only the cluster, so it works while the worker or Temporal is down.

import type { Cluster } from '../../../clients/cluster/cluster.js';
import { isPaused, type Problem } from '../../../model/api/fleet.js';
import { byName, displayName, requireHost, type HostRecord } from '../../../model/api/host.js';
import { CLUSTER_ATTRIBUTE, HOST_ATTRIBUTE } from '../../../model/contract/names.js';
import { lookUpReason, type Reason } from '../../../model/contract/reasons/index.js';
import { isCordoned } from '../../../model/kubernetes/node.js';
import { isReady } from '../../../model/kubernetes/objects.js';
import type { HostSummary } from '../../../model/status/host-status.js';
import { computeStatus } from '../../../model/status/status.js';

/** Links to the host's open run, or else to the list of its runs. `workflowsUrl` is the UI's list of all runs. */
function linkTo(host: HostRecord, cluster: string, workflowsUrl: string): string {
  const { workflow } = host.status;
  if (workflow) return `${workflowsUrl}/${encodeURIComponent(workflow.id)}/${workflow.runId}`;
  const query = `${CLUSTER_ATTRIBUTE}="${cluster}" AND ${HOST_ATTRIBUTE}="${displayName(host)}"`;
  return `${workflowsUrl}?query=${encodeURIComponent(query)}`;
}

export const nextCommand = (reason: Reason, host = 'HOST') => lookUpReason(reason).nextCommand?.replace('HOST', host);

function buildRow({ host, node, condition, ready, holdsSlot, stuckSince }: HostSummary) {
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
  cluster: Pick<Cluster, 'name' | 'snapshot'>,
  { only, workflowsUrl }: { only?: string; workflowsUrl?: string } = {},
) {
  const snapshot = await cluster.snapshot();
  const { condition, hosts, problems, warnings } = computeStatus(snapshot);
  const records = hosts.map(({ host }) => host);
  const named = only === undefined ? undefined : requireHost(records, only);
  return {
    release: snapshot.fleet?.spec.release,
    paused: isPaused(snapshot.fleet),
    rollout: { reason: condition.reason, message: condition.message },
    conditions: [condition] as const,
    hosts: hosts
      .filter(({ host }) => !named || host === named)
      .sort((a, b) => byName(a.host, b.host))
      .map((one) => ({ ...buildRow(one), url: workflowsUrl && linkTo(one.host, cluster.name, workflowsUrl) })),
    problems,
    warnings,
  };
}

export type StatusReport = Awaited<ReturnType<typeof readStatus>>;
export type HostRow = StatusReport['hosts'][number];

/** Returns the problems that neither the headline nor a host's own line shows. */
export function otherProblems({ problems, rollout, hosts }: StatusReport): Problem[] {
  const headline = problems.find(({ reason }) => reason === rollout.reason);
  const isOnHostLine = ({ reason, message }: Problem) =>
    hosts.some(({ conditions: [ready] }) => ready.reason === reason && ready.message === message);
  return problems.filter(
    (problem) => problem !== headline && problem.reason !== 'HostsNeedAttention' && !isOnHostLine(problem),
  );
}
