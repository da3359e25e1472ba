// For the commands that look at the whole fleet over SSH.

import pLimit from 'p-limit';
import type { HostRecord } from '../../model/api/host.js';
import { isReplacing } from '../../model/api/operation.js';
import { hasLostItsMachine } from '../../model/openshift/machines.js';
import type { FleetView } from '../../model/reconcile/fleet-config.js';

const HOSTS_AT_ONCE = 20;

/** Nothing is wanted of its machine any more. */
export const isOutOfUse = (host: HostRecord, view: FleetView) =>
  !!host.spec.retired || isReplacing(host) || hasLostItsMachine(host, view);

/** Gives the results in the hosts' order. After a failure no further host is begun, so that the command can end. */
export function eachHost<T>(hosts: HostRecord[], work: (host: HostRecord) => Promise<T>): Promise<T[]> {
  const failure = new AbortController();
  const unlessFailed = async (host: HostRecord) => {
    failure.signal.throwIfAborted();
    try {
      return await work(host);
    } catch (error) {
      failure.abort(error);
      throw error;
    }
  };
  return pLimit(HOSTS_AT_ONCE).map(hosts, unlessFailed);
}
