// Checks that the machine which answers at an address is the expected one. A clone has the same manifest as its
// original, and so the same ID.

import { keyFingerprint } from '../api/host-key.js';
import { displayName, type HostRecord } from '../api/host.js';
import { readHostId, type HostFacts, type Observation } from '../desired-state/observation.js';
import { PATHS } from '../desired-state/paths.js';
import { MANAGED_TAG } from '../desired-state/resources.js';
import { isReady, type Node } from '../kubernetes/objects.js';
import { WMCO_TAG } from '../openshift/wmco.js';
import { CasementError } from '../util/errors.js';

/** Returns what was last seen of the machine with this ID. `original` is the record with that ID, if there is one. */
function knownTraits(observed: Observation, original?: HostRecord) {
  const { machineId = readHostId(observed), nodeName = observed.manifest?.nodeName, names } = original?.status ?? {};
  return { machineId, names: names ?? nodeName?.split('.'), pin: original?.spec.hostKey };
}

function differences(observed: Observation, original?: HostRecord, hostKey?: string): string[] {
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
export function assertNotClone(address: string, observed: Observation, original?: HostRecord, hostKey?: string): void {
  const traits = differences(observed, original, hostKey);
  if (traits.length < 2) return;
  throw new CloneError(address, observed, `it has that host's ID, but its own ${traits.join(', ')}`, original);
}

/** Whether two answers with one ID come from two machines. One machine gives the same facts at each address. */
export function areTwoMachines(one: HostFacts, other: HostFacts): boolean {
  return one.machineId !== other.machineId || !one.addresses.some((address) => other.addresses.includes(address));
}

/** Returns the value for `status.machineId`, which is set only if it differs from the host's ID. */
export function changedMachineId(observed: Observation): string | undefined {
  return observed.facts.machineId === readHostId(observed) ? undefined : observed.facts.machineId;
}

export function assertOwnCluster({ manifest }: Observation, address: string, clusterId: string): void {
  if (!manifest || manifest.cluster.id === clusterId) return;
  const owner = `node ${manifest.nodeName} of another cluster (${manifest.cluster.name})`;
  throw new CasementError('OtherCluster', `${address} is ${owner}. Remove it from that cluster first.`);
}

/** Throws for another machine, or for a clone even after a repin. `original` is another record with its ID. */
export function assertSameMachine(host: HostRecord, observed: Observation, original?: HostRecord): void {
  const { id, repinned, address, hostKey } = host.spec;
  const isKnown = id === readHostId(observed);
  if (id && !repinned && !isKnown) {
    const remedy = `If it was rebuilt, run "casement repin ${address}"; if not, correct the address.`;
    throw new CasementError('WrongHost', `${address} is now another machine than the one that joined. ${remedy}`);
  }
  assertNotClone(address, observed, isKnown ? host : original, hostKey);
}

/** Whether the machine has a node's services but no manifest. An adopted service has WMCO's description. */
export function hasLostManifest({ manifest, facts }: Observation): boolean {
  const isTagged = (description: string) => [MANAGED_TAG, WMCO_TAG].some((tag) => description.startsWith(tag));
  return !manifest && facts.services.some(({ description }) => isTagged(description));
}

/** Throws if a rebuilt host's Node is still Ready. A rebuilt machine runs no kubelet, so another one serves it. */
export function assertNodeIsAbandoned({ spec }: HostRecord, observed: Observation, node: Node | undefined): void {
  if (!node || !isReady(node) || spec.id === readHostId(observed) || hasLostManifest(observed)) return;
  const fault = `${spec.address} is another machine than the one that joined, and Node ${node.metadata.name} is still Ready`;
  const remedy = 'List the machine that joined under its present address, or shut it down.';
  throw new CasementError('WrongHost', `${fault}. ${remedy}`);
}
