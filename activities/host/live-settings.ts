// The settings that need no restart: the SSH key, certificates, registries and the config daemon.

import type { ServingHost } from '../../clients/windows/host.js';
import { displayName, type HostRecord } from '../../model/api/host.js';
import { NODE_MANAGER_SERVICE } from '../../model/contract/names.js';
import { resolveTarget } from '../../model/desired-state/desired.js';
import type { Layers } from '../../model/desired-state/resources.js';
import { isReady } from '../../model/kubernetes/objects.js';
import {
  hasSettings,
  findHostNode,
  type FleetSnapshot,
  type DesiredConfig,
} from '../../model/reconcile/fleet-config.js';
import { isKeyDue } from '../../model/reconcile/ssh-keys.js';
import {
  areSettingsProven,
  isServiceSuperseded,
  mayApplySettings,
  mustUndoSettings,
} from '../../model/rollout/live-settings.js';
import { CasementError } from '../../model/util/errors.js';
import { changesPulls } from '../../model/verification/pulls.js';
import { withHostLock, type LockedHost } from '../locking/host-lock.js';
import { cancellation } from '../common/activity.js';
import type { Engine } from '../common/engine.js';
import { probeFault } from '../verification/probe.js';
import { acceptedLoss, notePulls, pullFault } from '../verification/pulls.js';
import { onHost } from './connect.js';
import { livePayloads } from './payloads.js';
import { moveToPresentKey } from './ssh-key.js';

const TRIAL_ENDED = { tryingSettings: undefined, pulls: undefined };

const wantedLayer = ({ live }: DesiredConfig) => resolveTarget(live, ({ source }) => source);

/** A host writes no new login for a registry that does not answer, so its pulls say nothing about that login. */
function assertLoginsWritten(host: HostRecord, unchecked: string): undefined {
  if (!unchecked) return;
  const cause = `${displayName(host)} cannot try the new login, since ${unchecked} does not answer`;
  const remedy = 'The other hosts wait. Bring the registry back, or take it out of the settings.';
  throw new CasementError('RegistryUnreachable', `${cause}. ${remedy}`);
}

export function liveSettingsActivities(engine: Engine) {
  const { cluster } = engine;

  /** Restores the previous settings and then halts the new ones. If the run dies in between, this host tries again. */
  async function rollBackAndHalt(
    windows: ServingHost,
    host: HostRecord,
    previous: Layers,
    halt: { target: string; message: string },
  ) {
    await windows.configureDaemon(previous, []);
    const settingsHalt = { ...halt, host: displayName(host) };
    await cluster.settings.updateFleetStatus((status) => ({ ...status, settingsHalt }));
    await cluster.hosts.updateStatus(host.name, TRIAL_ENDED);
    return new CasementError('SettingsRolledBack', `${halt.message} It has its previous settings again.`);
  }

  /**
   * Tries new settings on this host first. With new mirrors, logins or CAs, it checks that the node can still pull what
   * it could before. Returns a warning if it cannot and the run accepts that.
   */
  async function proveSettings(windows: ServingHost, { step, host }: LockedHost, desired: DesiredConfig) {
    const [layer, { live, previousLive }] = [wantedLayer(desired), await windows.targets()];
    const previous = previousLive ?? { settings: host.status.settings ?? 'unknown', resources: live };
    const affectsPulls = changesPulls(previous.resources, layer.resources);
    const before = affectsPulls && ((previousLive && host.status.pulls) ?? (await notePulls(cluster, host, desired)));
    // Other hosts wait for this one from here on, and so never for one that is unreachable or has no room for a probe.
    await cluster.hosts.updateStatus(host.name, { tryingSettings: layer.settings });
    if (!before) return undefined;
    const { unchecked } = await windows.configureDaemon(layer, livePayloads(desired.live), [], previous);
    // If the node could pull nothing before, its pulls prove nothing. It must at least run a pod.
    const podFault = before.every(({ outcome }) => outcome === 'Unreachable') && (await probeFault(cluster, host));
    if (podFault) {
      await windows.configureDaemon(previous, []);
      await cluster.hosts.updateStatus(host.name, TRIAL_ENDED);
      throw new CasementError('ProbeFailed', `${displayName(host)} cannot try the new settings, since ${podFault}.`);
    }
    const fault = await pullFault(cluster, host, before, desired);
    if (step.options.acceptLostPulls) return fault && acceptedLoss(fault);
    if (!fault) return assertLoginsWritten(host, unchecked);
    const message = `With the new registries or trustedCA, ${displayName(host)} ${fault}.`;
    throw await rollBackAndHalt(windows, host, previous, { target: layer.settings, message });
  }

  /** Ends the trial of halted settings, and restores the previous ones if the host has begun to apply them. */
  async function undoTrial(windows: ServingHost, host: HostRecord): Promise<void> {
    const { previousLive } = await windows.targets();
    if (previousLive) await windows.configureDaemon(previousLive, []);
    await cluster.hosts.updateStatus(host.name, TRIAL_ENDED);
  }

  async function apply(
    windows: ServingHost,
    work: LockedHost,
    desired: DesiredConfig,
    snapshot: FleetSnapshot,
  ): Promise<void> {
    const { host } = work;
    const { settings } = desired.live;
    const retire = isServiceSuperseded(host, snapshot) ? [NODE_MANAGER_SERVICE] : [];
    const isTrial =
      !areSettingsProven(desired) && !hasSettings(host, desired) && isReady(findHostNode(host, snapshot.nodes));
    const loss = isTrial ? await proveSettings(windows, work, desired) : undefined;
    const { warning } = await windows.configureDaemon(wantedLayer(desired), livePayloads(desired.live), retire);
    if (isTrial) {
      await cluster.settings.updateFleetStatus((status) => ({
        ...status,
        lastGoodSettings: settings,
        settingsHalt: undefined,
      }));
    }
    await cluster.hosts.updateStatus(host.name, {
      settings,
      ...(host.status.tryingSettings || isTrial ? TRIAL_ENDED : {}),
      warning: [warning, loss].filter(Boolean).join(' ') || undefined,
      ...(retire.length > 0 && { hasNodeManagerService: undefined }),
    });
  }

  return {
    /** Applies the settings that the fleet has now, so that a run that has waited long restores nothing old. */
    applySettings: withHostLock(engine, async ({ step, host }) => {
      const snapshot = await cluster.snapshotForHost(host);
      const desired = snapshot.desired ?? (await cluster.settings.desiredConfig());
      if (isKeyDue(host, snapshot)) await moveToPresentKey(cluster, host);
      if (!mayApplySettings(step, host, { ...snapshot, desired })) return;
      await onHost(cluster, host, cancellation(), (windows) =>
        mustUndoSettings(step, host, desired)
          ? undoTrial(windows, host)
          : apply(windows, { step, host }, desired, snapshot),
      );
    }),
  };
}
