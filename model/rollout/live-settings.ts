// When a host gets the live settings, which need no restart. They go to one host first, and then to all others at once.

import type { HostRecord } from '../api/host.js';
import { OPERATIONS } from '../contract/operations.js';
import type { Notice, Run } from '../contract/progress.js';
import { isReady } from '../kubernetes/objects.js';
import { hasSettings, nodeOf, type FleetView, type Goal } from '../reconcile/fleet-config.js';
import { isKeyDue } from '../reconcile/ssh-keys.js';
import { chooseFirstHost, firstHostCandidates, firstHostWaitReason, type Trial } from './first-host.js';
import { settingsHaltError } from './halt.js';
import { rolloutMembers } from './rollout.js';

type RunKind = Pick<Run, 'action' | 'byHand'> & Partial<Pick<Run, 'options'>>;

export const areSettingsProven = ({ fleet, live }: Goal) => fleet.status.lastGoodSettings === live.settings;

const isTryingSettings = ({ status }: HostRecord, { live }: Goal) => status.tryingSettings === live.settings;

/** Chooses one host when every node is down, as they all seem to be after the API server has been away for a minute. */
function chooseFirstWhileAllDown(asking: HostRecord, goal: Goal, view: FleetView): HostRecord | undefined {
  if (!asking.status.target || rolloutMembers(view).some((host) => isReady(nodeOf(host, view.nodes)))) return undefined;
  const candidates = firstHostCandidates(view).filter((host) => !host.status.lastFailure);
  return candidates.find((host) => hasSettings(host, goal)) ?? candidates[0];
}

function settingsTrial(goal: Goal, view: FleetView): Trial {
  return {
    isProven: areSettingsProven(goal),
    hasBegun: (host) => isTryingSettings(host, goal) && !!nodeOf(host, view.nodes),
    chooseFirst: (asking) =>
      chooseFirstHost(asking, view, (host) => !hasSettings(host, goal)) ?? chooseFirstWhileAllDown(asking, goal, view),
  };
}

/** Returns why this host may not get the wanted settings yet. */
export function settingsWaitReason(host: HostRecord, goal: Goal, view: FleetView): Notice | undefined {
  const halt = areSettingsProven(goal) ? undefined : settingsHaltError(goal);
  return halt ?? firstHostWaitReason(host, settingsTrial(goal, view), view);
}

/** Whether the pod of Azure's node manager is ready on the node, so that the Windows service can be removed. */
export function isServiceSuperseded({ status }: HostRecord, { managedNodes = [] }: FleetView): boolean {
  return !!status.hasNodeManagerService && managedNodes.includes(status.nodeName ?? '');
}

const appliesSettings = ({ action }: RunKind, { status }: HostRecord) =>
  OPERATIONS[action].appliesSettings && !!status.target;

/** An upgrade by hand does not wait for the first host. It passes a halt only with `ignoreHalt`. */
const overridesFirstHost = ({ action, byHand, options }: RunKind, goal: Goal) =>
  byHand && OPERATIONS[action].changesRevision && (!settingsHaltError(goal) || !!options?.ignoreHalt);

/** Whether the host is still trying settings that have been halted, and so must get its previous ones back. */
export function mustUndoSettings(run: RunKind, host: HostRecord, goal: Goal): boolean {
  const isTrying = isTryingSettings(host, goal) && !hasSettings(host, goal) && !areSettingsProven(goal);
  return isTrying && !!settingsHaltError(goal) && !overridesFirstHost(run, goal);
}

/** Whether this run may change the host's live settings now. */
export function mayApplySettings(run: RunKind, host: HostRecord, view: FleetView): boolean {
  const { goal } = view;
  if (!goal || !appliesSettings(run, host)) return false;
  if (overridesFirstHost(run, goal) || hasSettings(host, goal) || areSettingsProven(goal)) return true;
  if (mustUndoSettings(run, host, goal)) return true;
  // A first host that has gone down cannot prove the settings. Ending its trial would give them to the next host.
  if (isTryingSettings(host, goal) && !isReady(nodeOf(host, view.nodes))) return false;
  return !settingsWaitReason(host, goal, view);
}

/** Whether the host is to get a new SSH key now. The key does not wait for the other settings, which may be halted. */
export const isKeyChangeDue = (run: RunKind, host: HostRecord, view: FleetView) =>
  !!view.goal && appliesSettings(run, host) && isKeyDue(host, view);

/** Whether the host lacks a setting that this run may apply now. */
export function settingsAreDue(run: RunKind, host: HostRecord, view: FleetView): boolean {
  const { goal } = view;
  if (!goal) return false;
  const differ = !hasSettings(host, goal) || !!host.status.tryingSettings || isServiceSuperseded(host, view);
  return (differ && mayApplySettings(run, host, view)) || isKeyChangeDue(run, host, view);
}
