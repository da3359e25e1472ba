// The settings that need no restart: the SSH key, certificates, registries and the config daemon.

import { targetOf } from '../model/desired.js';
import { isServiceSuperseded } from '../model/first-host.js';
import { isReady } from '../model/kube-objects.js';
import { NODE_MANAGER_SERVICE } from '../model/names.js';
import { nodeOf } from '../model/situation.js';
import { isKeyDue } from '../model/ssh-keys.js';
import { onHost } from './connect.js';
import type { Engine } from './engine.js';
import { livePayloads } from './payloads.js';
import { moveToPresentKey } from './ssh-key.js';
import { cancellation, claimed } from './wrap.js';

export function liveSettingsActivities(engine: Engine) {
  const { cluster } = engine;
  return {
    /** Always applies the settings of this moment, so a run that has waited long brings back nothing old. */
    applySettings: claimed(engine, async ({ host }) => {
      const view = await cluster.viewOf(host);
      const { live } = view.goal ?? (await cluster.settings.goal());
      if (isKeyDue(host, view)) await moveToPresentKey(cluster, host);
      const retire = isServiceSuperseded(host, view) ? [NODE_MANAGER_SERVICE] : [];
      const layer = targetOf(live, ({ source }) => source);
      const { warning } = await onHost(cluster, host, cancellation(), async (windows) => {
        // A host that cannot be reached, or was down already, says nothing about the settings.
        const isTrial = host.status.settings !== live.settings && isReady(nodeOf(host, view.nodes));
        if (isTrial) await cluster.hosts.updateStatus(host.name, { tryingSettings: live.settings });
        return windows.configureDaemon(layer, livePayloads(live), retire);
      });
      await cluster.hosts.updateStatus(host.name, {
        settings: live.settings,
        tryingSettings: undefined,
        warning: warning || undefined,
        ...(retire.length > 0 && { hasNodeManagerService: undefined }),
      });
    }),
  };
}
