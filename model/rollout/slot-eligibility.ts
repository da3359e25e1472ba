// Whether a run that asks for a slot may have one, or has something else to do first. The run and the mutex both ask.

import type { HostRecord } from '../api/host.js';
import { SLOT_PURPOSES } from '../contract/operations.js';
import type { Run, SlotNeed } from '../contract/progress.js';
import { isInMidChange, isOutOfService, nodeOf, targetOfHost, type FleetView } from '../reconcile/fleet-config.js';
import { isWithdrawn } from '../reconcile/next-step.js';
import { fingerprint } from '../util/hash.js';
import { settingsAreDue } from './first-host.js';
import { obstacleTo, refusalFor } from './gates.js';

function isOutdated(
  { purpose, target, options }: Run & SlotNeed,
  host: HostRecord,
  { goal, nodes }: FleetView,
): boolean {
  if (!SLOT_PURPOSES[purpose].isForWantedRevision || !goal) return false;
  if (host.status.movedFrom) return true;
  return target !== targetOfHost(goal, host) || refusalFor(host, nodeOf(host, nodes), goal, options) !== undefined;
}

/** Where a run that wants a slot stands. `seen` changes whenever it should look again. */
export function outlookOf(request: Run & SlotNeed, host: HostRecord, view: FleetView) {
  const node = nodeOf(host, view.nodes);
  const obstacle = isInMidChange(host, node) ? undefined : obstacleTo(request, host, view);
  const outlook = {
    hasNode: node !== undefined,
    // A node that only seems down must not be destroyed beside another.
    isDown: request.purpose !== 'replace' && isOutOfService(host, node),
    obstacle,
    outdated: isOutdated(request, host, view) || (request.purpose === 'turn' && !obstacle),
    settingsDue: SLOT_PURPOSES[request.purpose].appliesSettings && settingsAreDue(request, host, view),
    withdrawn: isWithdrawn(request, host, view),
  };
  return { ...outlook, seen: fingerprint(outlook) };
}
