import { setTimeout as sleep } from 'node:timers/promises';
import { mayBeRestarting } from '../../clients/windows/host.js';
import { findOperation, verifyingOperation } from '../../model/api/operation.js';
import type { DisruptionGrant } from '../../model/contract/progress.js';
import { BootSchema, isSameBoot, type Boot } from '../../model/desired-state/boot.js';
import { listFeatures, type TargetSummary } from '../../model/desired-state/resources.js';
import { rebootRequestPatch } from '../../model/kubernetes/node.js';
import { hasReason } from '../../model/util/errors.js';
import { onDrainedHost } from '../drain/disruption.js';
import { withHostLock } from '../locking/host-lock.js';
import { assertPermitted } from '../locking/slots.js';
import { cancellation } from '../common/activity.js';
import type { Engine } from '../common/engine.js';
import { onHost } from './connect.js';
import { readStoredTarget } from './stored-target.js';

/** A host that is down is polled more often, because only one that is up pays for a start of PowerShell. */
const POLL_MS = { down: 300, up: 1000 };

export function restartActivities(engine: Engine) {
  const { cluster } = engine;
  return {
    enableFeatures: withHostLock(engine, ({ host }, summary: TargetSummary) =>
      onHost(cluster, host, cancellation(), async (windows) => {
        const target = await readStoredTarget(windows, summary, host);
        return windows.enableFeatures(listFeatures(target), target);
      }),
    ),

    /** Returns the boot that is to end. A run that takes over reads it from the status, so nothing restarts twice. */
    noteBoot: withHostLock(engine, async (work, permit: DisruptionGrant): Promise<Boot> => {
      const { host } = work;
      await assertPermitted(engine, work, permit);
      const begun = findOperation(host, 'Restarting');
      return begun?.boot ?? BootSchema.parse(await onHost(cluster, host, cancellation(), (windows) => windows.facts()));
    }),

    /** Restarts Windows. The operation is recorded after the last drain check, so a node that fails it serves again. */
    requestReboot: withHostLock(engine, async (work, permit: DisruptionGrant, boot: Boot) => {
      const { step, host } = work;
      const operation = step.action === 'reboot' ? ({ type: 'Restarting', boot } as const) : verifyingOperation(host);
      await onDrainedHost(engine, work, permit, async (windows) => {
        await cluster.hosts.updateStatus(host.name, { operation });
        await windows.requestReboot(boot);
      }).catch(async (error: unknown) => {
        if (hasReason(error, 'RebootFailed'))
          await cluster.hosts.updateStatus(host.name, { operation: host.status.operation });
        // The restart itself may have cut off the reply. If not, the workflow requests the restart again.
        if (!hasReason(error, 'ConnectionLost', 'NoReply', 'HostUnreachable')) throw error;
      });
    }),

    /**
     * Returns the host's new boot as soon as it has one. After `forMs` it returns `known`, or `undefined` if down.
     * Only that proves a restart: sshd answers for a while before one, and a quick one is never seen down.
     */
    watchBoot: withHostLock(
      engine,
      async ({ host }, known: Boot | undefined, forMs: number): Promise<Boot | undefined> => {
        for (const end = Date.now() + forMs; ;) {
          const facts = await onHost(cluster, host, cancellation(), (windows) => windows.facts()).catch(
            (error: unknown) => {
              if (!mayBeRestarting(error)) throw error;
            },
          );
          if (facts && !(known && isSameBoot(known, facts))) return BootSchema.parse(facts);
          if (Date.now() >= end) return facts ? known : undefined;
          await sleep(Math.min(facts ? POLL_MS.up : POLL_MS.down, forMs), undefined, { signal: cancellation() });
        }
      },
    ),

    clearRebootRequest: withHostLock(engine, async ({ host }) => {
      await cluster.nodes.change(host, (node) => rebootRequestPatch(node, false));
    }),
  };
}
