// The activities that cordon, hold and uncordon a node.

import { hostSettings } from '../../model/api/host-settings.js';
import { displayName, noNodeError } from '../../model/api/host.js';
import { isOnProbation, isOnOrFailedProbation, isUnverified, verifyingOperation } from '../../model/api/operation.js';
import type { DisruptionGrant } from '../../model/contract/progress.js';
import { cordonPatch, disownCordonPatch, ownCordonPatch, uncordonPatch } from '../../model/kubernetes/node.js';
import { CasementError, errorMessage } from '../../model/util/errors.js';
import { readyDaemonSets } from '../../model/verification/readiness.js';
import { onHost } from '../host/connect.js';
import { withHostLock } from '../locking/host-lock.js';
import { assertPermitted, countAsUnavailable } from '../locking/slots.js';
import { cancellation } from '../common/activity.js';
import type { Engine } from '../common/engine.js';
import { returnToService } from './return-to-service.js';

const OPERATOR_HOLD_MINUTES = 7 * 24 * 60;

export function cordonActivities(engine: Engine) {
  const { cluster } = engine;
  return {
    /** Cordons the node. Returns the DaemonSets whose pods were ready at the first cordon, and must be ready again. */
    cordonNode: withHostLock(engine, async (work, permit: DisruptionGrant) => {
      const { host } = work;
      await assertPermitted(engine, work, permit);
      if (permit === 'down' && isOnOrFailedProbation(host)) await countAsUnavailable(cluster, host);
      const node = await cluster.nodes.change(host, cordonPatch);
      const daemonSets = host.status.daemonSets ?? (node ? readyDaemonSets(await cluster.nodes.pods(node)) : []);
      await cluster.hosts.updateStatus(host.name, { daemonSets });
      return daemonSets;
    }),

    returnToService: withHostLock(engine, ({ host }) => returnToService(engine, host)),

    /** Hands the cordon over to the operator. Without a hold, the node no longer counts against the limit. */
    leaveCordoned: withHostLock(engine, async ({ step, host }) => {
      if (step.options.hold) await cluster.hosts.updateSpec(host.name, { held: true });
      await cluster.nodes.change(host, disownCordonPatch);
    }),

    /** Pauses the config daemon. An error is returned as text and not thrown, because a drain itself needs no SSH. */
    holdDaemon: withHostLock(engine, ({ host }) =>
      onHost(cluster, host, cancellation(), (windows) => windows.holdDaemon(OPERATOR_HOLD_MINUTES)).catch(errorMessage),
    ),

    findNode: withHostLock(engine, async ({ host }) => {
      if (!(await cluster.nodes.of(host))) throw noNodeError(host);
      const fleet = host.spec.held ? await cluster.settings.fleet() : undefined;
      return {
        held: fleet !== undefined,
        isOnProbation: isOnProbation(host),
        rebootTimeoutMs: fleet ? hostSettings(fleet.spec, host).timeouts.rebootMs : 0,
      };
    }),

    /** Takes the cordon back, so that the node is verified before it serves. Returns the DaemonSets to wait for. */
    endHold: withHostLock(engine, async ({ host }): Promise<string[]> => {
      await cluster.hosts.updateStatus(host.name, { operation: verifyingOperation(host) });
      await cluster.nodes.change(host, ownCordonPatch);
      await cluster.hosts.updateSpec(host.name, { held: undefined });
      return host.status.daemonSets ?? [];
    }),

    liftCordon: withHostLock(engine, async ({ host }) => {
      if (isUnverified(host)) {
        const remedy = '"casement upgrade" repairs it, and then lifts the cordon.';
        throw new CasementError('NotVerified', `${displayName(host)} was left in mid-change. ${remedy}`);
      }
      await cluster.nodes.change(host, (node) => uncordonPatch(node, 'any'));
    }),
  };
}
