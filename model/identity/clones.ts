// Tells a host from its clone. Both have the same manifest, and so the same ID.

import { keyFingerprint } from '../api/host-key.js';
import { displayName, type HostRecord } from '../api/host.js';
import { readHostId, type HostFacts, type Observation } from '../desired-state/observation.js';
import { PATHS } from '../desired-state/paths.js';
import { CasementError } from '../util/errors.js';

/** A machine that has answered over SSH, with the host key that it showed. */
export interface ObservedMachine {
  observed: Observation;
  hostKey?: string;
}

/** Returns what was last seen of the machine with this ID. `original` is the record with that ID, if there is one. */
function knownTraits(observed: Observation, original?: HostRecord) {
  const { machineId = readHostId(observed), nodeName = observed.manifest?.nodeName, names } = original?.status ?? {};
  return { machineId, names: names ?? nodeName?.split('.'), pin: original?.spec.hostKey };
}

function differences({ observed, hostKey }: ObservedMachine, original?: HostRecord): string[] {
  const { facts } = observed;
  const { machineId, names, pin } = knownTraits(observed, original);
  const [uuid, guid] = facts.machineId.split('/');
  const [knownUuid, knownGuid] = machineId.split('/');
  return [
    uuid !== knownUuid && 'hardware UUID',
    guid !== knownGuid && 'MachineGuid',
    names?.includes(facts.hostname.toLowerCase()) === false && 'computer name',
    !!pin && !!hostKey && keyFingerprint(pin) !== keyFingerprint(hostKey) && 'SSH host key',
  ].filter((trait) => trait !== false);
}

export class CloneError extends CasementError {
  constructor(
    address: string,
    { manifest }: Observation,
    evidence: string,
    readonly original?: HostRecord,
  ) {
    const name = original ? displayName(original) : (manifest?.nodeName ?? 'another host');
    const remedy = manifest
      ? `Correct the address, or build it from an image that has never been a node, and so has no ${PATHS.manifest}.`
      : 'Correct the address, or generalize it with Sysprep.';
    super('ClonedHost', `${address} is a clone of ${name}: ${evidence}. It was not changed. ${remedy}`);
  }
}

/** Throws if two or more traits differ. With one, the host may just have new hardware, a new name or a new key. */
export function assertNotClone(address: string, sighting: ObservedMachine, original?: HostRecord): void {
  const traits = differences(sighting, original);
  if (traits.length < 2) return;
  throw new CloneError(address, sighting.observed, `it has that host's ID, but its own ${traits.join(', ')}`, original);
}

/** Whether two answers with one ID come from two machines. One machine gives the same facts at each address. */
export function areTwoMachines(one: HostFacts, other: HostFacts): boolean {
  return one.machineId !== other.machineId || !one.addresses.some((address) => other.addresses.includes(address));
}

/** Returns the value for `status.machineId`, which is set only if it differs from the host's ID. */
export function changedMachineId(observed: Observation): string | undefined {
  return observed.facts.machineId === readHostId(observed) ? undefined : observed.facts.machineId;
}
