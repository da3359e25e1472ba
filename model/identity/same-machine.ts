// Checks that the machine which answers at an address is the expected one.

import type { HostRecord } from '../api/host.js';
import { readHostId, type Observation } from '../desired-state/observation.js';
import { MANAGED_TAG } from '../desired-state/resources.js';
import { isReady, type Node } from '../kubernetes/objects.js';
import { WMCO_TAG } from '../openshift/wmco.js';
import { CasementError } from '../util/errors.js';
import { assertNotClone } from './clones.js';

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
  assertNotClone(address, { observed, hostKey }, isKnown ? host : original);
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
