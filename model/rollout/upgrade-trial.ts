// The trial of a new revision. It begins when a host is changed, and is proved when that host passes its probation.

import type { HostRecord } from '../api/host.js';
import { isOnProbation, findOperation } from '../api/operation.js';
import { isReady } from '../kubernetes/objects.js';
import {
  isUpToDate,
  findHostNode,
  targetOfHost,
  type FleetSnapshot,
  type DesiredConfig,
} from '../reconcile/fleet-config.js';
import { isRebuilt, lostRecords } from '../reconcile/records.js';
import { weakMemoize } from '../util/memoize.js';
import { chooseFirstHost, type Trial } from './first-host.js';
import { preflightError } from './preflight.js';
import { hasUpgradeRun, isProvenOnNode, lastGoodRevision } from './rollout.js';

/** Whether the host lost its Node in an unfinished rollout. Its probation starts again when it has joined. */
function isRejoining(host: HostRecord, desired: DesiredConfig): boolean {
  const lastGood = findOperation(host, 'Joining') && lastGoodRevision(desired);
  return !!lastGood && host.status.previousTarget === targetOfHost(lastGood, host);
}

/**
 * Whether the host's probation holds the other hosts back. One on an earlier target does too, since the edit since then
 * may have kept the bad part. But no run ends a probation while the host is held, or has no Node and cannot join again.
 */
function hasOpenProbation(host: HostRecord, desired: DesiredConfig, { nodes }: FleetSnapshot): boolean {
  if (!isOnProbation(host) || (host.status.lastFailure && !findHostNode(host, nodes))) return false;
  return !host.spec.held || isUpToDate(host, desired);
}

function hasBegun(host: HostRecord, desired: DesiredConfig, snapshot: FleetSnapshot): boolean {
  if (hasOpenProbation(host, desired, snapshot) || isRejoining(host, desired)) return true;
  const { tryingTarget } = host.status;
  return !!tryingTarget && tryingTarget === targetOfHost(desired, host) && !!findHostNode(host, snapshot.nodes);
}

function holdsSlotForUpgrade(host: HostRecord, desired: DesiredConfig, { slotHolders }: FleetSnapshot): boolean {
  if (host.spec.held || !slotHolders.includes(host.name)) return false;
  const isSwitching = findOperation(host, 'Switching')?.target === targetOfHost(desired, host);
  return hasUpgradeRun(host) || isSwitching || isUpToDate(host, desired);
}

/** Returns the Ready nodes whose WindowsHost was lost. Until it is inspected, each of them may be on probation. */
const hostsWithLostRecords = weakMemoize(({ fleet, hosts, nodes }: FleetSnapshot): HostRecord[] => {
  const names = new Set(hosts.map(({ status }) => status.nodeName));
  const unrecorded = nodes.filter(({ metadata }) => !names.has(metadata.name));
  const lost = fleet ? lostRecords(unrecorded, hosts, fleet.spec, () => '') : [];
  return [...hosts, ...lost].filter(
    (host) => isRebuilt(host) && !host.status.lastFailure && !host.spec.held && isReady(findHostNode(host, nodes)),
  );
});

/** With a drain, the first host is the one to which the mutex grants a slot. With none, it is chosen here. */
export function upgradeTrial(desired: DesiredConfig, snapshot: FleetSnapshot, cost: 'drain' | 'live'): Trial {
  const needsUpgrade = (host: HostRecord) => !isUpToDate(host, desired) && !preflightError(host.status, desired);
  return {
    isProven: isProvenOnNode(desired, snapshot),
    hasBegun: (host) => hasBegun(host, desired, snapshot),
    chooseFirst: (asking) =>
      snapshot.hosts.find((host) => host.name !== asking.name && holdsSlotForUpgrade(host, desired, snapshot)) ??
      hostsWithLostRecords(snapshot).find((host) => host.name !== asking.name) ??
      (cost === 'live' ? chooseFirstHost(asking, snapshot, needsUpgrade) : undefined),
  };
}
