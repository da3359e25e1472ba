import type { NodeSettings } from '../api/node-settings.js';
import type { Release } from '../api/release.js';
import type { ClusterFacts } from '../kubernetes/cluster-facts.js';

/** Everything that a rollout applies to a host. */
export interface Revision {
  release: Release;
  facts: ClusterFacts;
  settings: NodeSettings;
}
