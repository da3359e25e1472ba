// Keeps the WindowsHost objects in step with windows-instances and the Machines.

import pLimit from 'p-limit';
import type { Cluster } from '../../clients/cluster/cluster.js';
import { isSameJson } from '../../clients/cluster/update.js';
import type { HostRecord, HostSpec } from '../../model/api/host.js';
import { isMachineGone } from '../../model/openshift/machines.js';
import type { FleetView } from '../../model/reconcile/fleet-config.js';
import { wantedRecords } from '../../model/reconcile/wanted-records.js';
import { hasReason } from '../../model/util/errors.js';

export const RECORDS_AT_ONCE = 8;

/** A run may delete its host's record at any moment. */
export function unlessDeleted<T>(update: Promise<T>): Promise<T | undefined> {
  return update.catch((error: unknown) => {
    if (hasReason(error, 'UnknownHost')) return undefined;
    throw error;
  });
}

/** A Machine that has only lost the label by which Machines are listed keeps its record and its slot. */
async function forget(cluster: Cluster, host: HostRecord): Promise<HostRecord | undefined> {
  if (host.spec.machine && (await cluster.settings.openShift.mayHaveMachine(host.spec.machine))) return host;
  await cluster.releaseSlot(host);
  await cluster.hosts.delete(host.name);
  return undefined;
}

async function restoreStatus(cluster: Cluster, wanted: HostRecord, stored: HostRecord): Promise<HostRecord> {
  const { nodeName, target, operation } = wanted.status;
  if (nodeName === stored.status.nodeName) return stored;
  const restore = ({ status }: HostRecord) => (status.nodeName ? {} : { nodeName, target, operation });
  return (await unlessDeleted(cluster.hosts.updateStatus(stored.name, restore))) ?? stored;
}

/** Reads the kept user names only when a record is to be rebuilt. */
async function recordsFor(cluster: Cluster, view: FleetView, stored: Map<string, HostRecord>): Promise<HostRecord[]> {
  const records = wantedRecords(view);
  const isAnyLost = records.some(({ name, spec }) => spec.id && !stored.has(name));
  return isAnyLost ? wantedRecords(view, await cluster.keyring.usernames()) : records;
}

async function sync(cluster: Cluster, wanted: HostRecord, stored: HostRecord | undefined, view: FleetView) {
  if (isMachineGone(wanted, view)) return forget(cluster, wanted);
  if (!stored) return cluster.hosts.create(wanted);
  const host = await restoreStatus(cluster, wanted, stored);
  if (isSameJson(wanted.spec, stored.spec)) return host;
  return (await unlessDeleted(cluster.hosts.updateSpec(stored.name, differences(stored.spec, wanted.spec)))) ?? host;
}

/** A record that cannot be written stops no other. It is given as it is stored, or as it is wanted if it is new. */
export async function syncRecords(
  cluster: Cluster,
  view: FleetView,
  onError?: (host: HostRecord, error: unknown) => void,
): Promise<HostRecord[]> {
  if (view.frozen.some(({ reason }) => reason === 'NamespaceTerminating')) return view.hosts;
  const stored = new Map(view.hosts.map((host) => [host.name, host]));
  const limit = pLimit(RECORDS_AT_ONCE);
  const syncs = (await recordsFor(cluster, view, stored)).map((wanted) =>
    limit(() => sync(cluster, wanted, stored.get(wanted.name), view)).catch((error: unknown) => {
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
