import type { FleetSpec } from '../api/fleet.js';
import type { HostRecord, HostSpec } from '../api/host.js';
import { hasLostItsMachine, newMachineRecord, specOfMachine } from '../openshift/machines.js';
import type { FleetSnapshot } from './fleet-config.js';
import { lostRecords, newRecord, specFromEntry, withLostStatus } from './records.js';
import { defaultUsername, type Usernames } from './usernames.js';

/** Returns the stored records, and the lost ones that can be rebuilt from their Nodes. */
function knownRecords(snapshot: FleetSnapshot, fleet: FleetSpec, usernames: Usernames): HostRecord[] {
  const stored = snapshot.hosts.map((host) => withLostStatus(host, snapshot.nodes));
  const lost = lostRecords(
    snapshot.nodes,
    stored,
    fleet,
    ({ name, spec }) => usernames.get(name) ?? defaultUsername(spec.source, snapshot),
  );
  return [...stored, ...lost.filter((host) => !hasLostItsMachine(host, snapshot))];
}

/** Returns the records that windows-instances and the Machines ask for. It writes nothing. */
export function wantedRecords(snapshot: FleetSnapshot, usernames: Usernames = new Map()): HostRecord[] {
  const { fleet, desired, instances, machines = [] } = snapshot;
  if (!fleet) return snapshot.hosts;
  const hosts = knownRecords(snapshot, fleet.spec, usernames);
  function put(index: number, change: Partial<HostSpec>, make: () => HostRecord): void {
    const host = hosts[index];
    // A mistyped port may have led to another machine, whose key must not stay pinned.
    const unpinned = host && !host.spec.id && host.spec.port !== change.port && { hostKey: undefined };
    if (host) hosts[index] = { ...host, spec: { ...host.spec, ...change, ...unpinned } };
    else hosts.push(make());
  }
  for (const entry of instances?.entries ?? []) {
    const spec = specFromEntry(entry, fleet.spec);
    put(
      hosts.findIndex((host) => host.spec.address === entry.address && !host.spec.machine),
      spec,
      () => newRecord(spec, hosts),
    );
  }
  for (const spec of machines.flatMap((machine) => (desired && specOfMachine(machine, desired)) ?? [])) {
    // An adopted Machine keeps the user that WMCO had for it.
    const { address, port, machine } = spec;
    put(
      hosts.findIndex((host) => host.spec.machine?.uid === machine?.uid),
      { address, port },
      () => newMachineRecord(spec, hosts),
    );
  }
  return hosts;
}
