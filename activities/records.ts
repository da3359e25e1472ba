// Keeps the WindowsHost objects in step with windows-instances and the Machines.

import type { Cluster } from '../clients/cluster/cluster.js';
import { isSameJson } from '../clients/cluster/update.js';
import { atMostAtOnce } from '../model/at-once.js';
import { hasReason } from '../model/errors.js';
import type { HostRecord, HostSpec } from '../model/host.js';
import { isMachineGone } from '../model/machines.js';
import type { FleetView } from '../model/situation.js';
import { wantedRecords } from '../model/wanted-records.js';

export const RECORDS_AT_ONCE = 8;

/** A run may delete its host's record at any moment. */
export function unlessDeleted<T>(update: Promise<T>): Promise<T | undefined> {
  return update.catch((error: unknown) => {
    if (hasReason(error, 'UnknownHost')) return undefined;
    throw error;
  });
}

async function forget(cluster: Cluster, host: HostRecord): Promise<undefined> {
  await cluster.releaseSlot(host);
  await cluster.hosts.delete(host.name);
}

async function sync(cluster: Cluster, wanted: HostRecord, stored: HostRecord | undefined, view: FleetView) {
  if (isMachineGone(wanted, view)) return forget(cluster, wanted);
  if (!stored) return cluster.hosts.create(wanted);
  if (isSameJson(wanted.spec, stored.spec)) return stored;
  return (await unlessDeleted(cluster.hosts.updateSpec(stored.name, differences(stored.spec, wanted.spec)))) ?? stored;
}

/** A record that cannot be written stops no other. It is given as it is stored, or as it is wanted if it is new. */
export async function syncRecords(
  cluster: Cluster,
  view: FleetView,
  onError?: (host: HostRecord, error: unknown) => void,
): Promise<HostRecord[]> {
  if (view.frozen.some(({ reason }) => reason === 'NamespaceTerminating')) return view.hosts;
  const stored = new Map(view.hosts.map((host) => [host.name, host]));
  const inTurn = atMostAtOnce(RECORDS_AT_ONCE);
  const syncs = wantedRecords(view).map((wanted) =>
    inTurn(() => sync(cluster, wanted, stored.get(wanted.name), view)).catch((error: unknown) => {
      onError?.(wanted, error);
      return stored.get(wanted.name) ?? wanted;
    }),
  );
  return (await Promise.all(syncs)).filter((host) => host !== undefined);
}

/** Only these are written, since a run may have changed the rest meanwhile. */
function differences(stored: HostSpec, wanted: HostSpec): Partial<HostSpec> {
  const before = new Map<string, unknown>(Object.entries(stored));
  return Object.fromEntries(
    Object.entries(wanted).filter(([field, value]) => !isSameJson([before.get(field)], [value])),
  );
}
