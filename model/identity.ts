// Whether the machine that answers is the one that is meant.

import { CasementError } from './errors.js';
import type { HostRecord } from './host.js';
import { hostIdOf, type Observation } from './observation.js';

export function assertOwnCluster({ manifest }: Observation, address: string, clusterId: string): void {
  if (!manifest || manifest.cluster.id === clusterId) return;
  const owner = `node ${manifest.nodeName} of another cluster (${manifest.cluster.name})`;
  throw new CasementError('OtherCluster', `${address} is ${owner}. Remove it from that cluster first.`);
}

export function assertSameMachine({ spec }: HostRecord, observed: Observation): void {
  if (!spec.id || spec.repinned || spec.id === hostIdOf(observed)) return;
  const remedy = `If it was rebuilt, run "casement repin ${spec.address}"; if not, correct the address.`;
  throw new CasementError('WrongHost', `${spec.address} is now another machine than the one that joined. ${remedy}`);
}
