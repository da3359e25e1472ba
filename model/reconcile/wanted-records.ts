import type { FleetSpec } from '../api/fleet.js';
import type { HostRecord, HostSpec } from '../api/host.js';
import { hasLostItsMachine, newMachineRecord, specOfMachine } from '../openshift/machines.js';
import type { FleetView } from './fleet-config.js';
import { lostRecords, newRecord, specOfEntry, withLostStatus } from './records.js';
import { usualUsername, type Usernames } from './usernames.js';

/** The stored records, and those that their Nodes remember. */
function knownRecords(view: FleetView, fleet: FleetSpec, usernames: Usernames): HostRecord[] {
  const stored = view.hosts.map((host) => withLostStatus(host, view.nodes));
  const lost = lostRecords(
    view.nodes,
    stored,
    fleet,
    ({ name, spec }) => usernames.get(name) ?? usualUsername(spec.source, view),
  );
  return [...stored, ...lost.filter((host) => !hasLostItsMachine(host, view))];
}

/** The records as windows-instances and the Machines ask for them, before any is written. */
export function wantedRecords(view: FleetView, usernames: Usernames = new Map()): HostRecord[] {
  const { fleet, goal, instances, machines = [] } = view;
  if (!fleet) return view.hosts;
  const hosts = knownRecords(view, fleet.spec, usernames);
  function put(index: number, change: Partial<HostSpec>, make: () => HostRecord): void {
    const host = hosts[index];
    // A mistyped port may have led to another machine, whose key must not stay pinned.
    const unpinned = host && !host.spec.id && host.spec.port !== change.port && { hostKey: undefined };
    if (host) hosts[index] = { ...host, spec: { ...host.spec, ...change, ...unpinned } };
    else hosts.push(make());
  }
  for (const entry of instances?.entries ?? []) {
    const spec = specOfEntry(entry, fleet.spec);
    put(
      hosts.findIndex((host) => host.spec.address === entry.address && !host.spec.machine),
      spec,
      () => newRecord(spec, hosts),
    );
  }
  for (const spec of machines.flatMap((machine) => (goal && specOfMachine(machine, goal)) ?? [])) {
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
