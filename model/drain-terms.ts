// The terms on which a run drains its host's node. They follow from the cluster, so every step comes to the same ones.

import { drainPolicy, type DrainPolicy, type DrainTerms } from './drain-policy.js';
import type { HostRecord } from './host.js';
import { isReady, readyCondition, type Node } from './kube-objects.js';
import type { Run } from './progress.js';

/** A Node that has been NotReady for less than this may only have missed its heartbeats, with its pods still serving. */
const DOWN_AFTER_MS = 60_000;
/** What broke the node may also keep its volumes attached. */
const MENDING_DETACH_TIMEOUT = '2m';

function isBroken({ status: { operation } }: HostRecord, node: Node, now: number): boolean {
  const since = Date.parse(readyCondition(node)?.lastTransitionTime ?? '');
  if (isReady(node)) return operation !== undefined && operation.type !== 'Probation';
  return operation !== undefined || now - since >= DOWN_AFTER_MS;
}

export function drainTerms(
  { action, options }: Pick<Run, 'action' | 'options'>,
  { host, node, now }: { host: HostRecord; node: Node; now: number },
  fleet: { drain: Partial<DrainPolicy> },
): DrainTerms {
  const isMending = ['upgrade', 'provision'].includes(action) && isBroken(host, node, now);
  return {
    ...(isMending && { volumeDetachTimeout: MENDING_DETACH_TIMEOUT }),
    ...drainPolicy(fleet, options.drain ?? {}),
    awaitsVolumes: true,
    keepsEmptyDirs: action === 'drain' && !options.deleteEmptydirData,
    isMending,
  };
}
