import type { Cluster } from '../../clients/cluster/cluster.js';
import type { Halt } from '../../model/api/fleet.js';
import type { HostRecord } from '../../model/api/host.js';
import type { Engine } from '../common/activity.js';
import { withHostLock } from '../locking/host-lock.js';

/** Records a halt in the fleet and in the host. A late failure on an earlier target does not replace a current halt. */
export async function recordHalt(cluster: Cluster, host: HostRecord, halt: Halt): Promise<void> {
  await cluster.settings.updateFleetStatus((status) =>
    status.halt && status.halt.target === status.rollout?.target ? status : { ...status, halt },
  );
  // The host's copy comes second, since the reconciler clears a copy that the fleet does not have.
  await cluster.hosts.updateStatus(host.name, { halt });
}

export function haltActivities(engine: Engine) {
  const { cluster } = engine;
  return {
    haltRollout: withHostLock(engine, ({ host }, halt: Halt) => recordHalt(cluster, host, halt)),

    liftHalt: withHostLock(engine, async (_, target: string) => {
      await cluster.settings.updateFleetStatus((status) =>
        status.halt?.target === target ? { ...status, halt: undefined } : status,
      );
    }),
  };
}
