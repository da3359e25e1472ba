import pLimit from 'p-limit';
import type { HostRecord } from '../../model/api/host.js';
import { isReplacing } from '../../model/api/operation.js';
import { hasLostItsMachine } from '../../model/openshift/machines.js';
import type { FleetSnapshot } from '../../model/reconcile/fleet-config.js';

const HOSTS_AT_ONCE = 20;

/** Whether the host is retired, is being replaced or has lost its Machine, and so needs no check. */
export const isOutOfUse = (host: HostRecord, snapshot: FleetSnapshot) =>
  !!host.spec.retired || isReplacing(host) || hasLostItsMachine(host, snapshot);

/** Runs `work` on each host, with results in order. After a failure it starts no more, so that the command can end. */
export function eachHost<T>(hosts: HostRecord[], work: (host: HostRecord) => Promise<T>): Promise<T[]> {
  const failure = new AbortController();
  return pLimit(HOSTS_AT_ONCE).map(hosts, (host) => {
    failure.signal.throwIfAborted();
    return work(host).catch((error: unknown) => {
      failure.abort(error);
      throw error;
    });
  });
}
