import type { Logger } from 'pino';
import type { ArtifactCache } from '../../clients/artifacts/cache.js';
import type { Cluster } from '../../clients/cluster/cluster.js';
import type { Pools } from '../../clients/pools/pools.js';
import type { Runs } from '../../clients/temporal/runs.js';

/** What the worker gives the activity factories. */
export interface Engine {
  cluster: Cluster;
  pools: Pools;
  runs: Runs;
  artifacts: ArtifactCache;
  log: Logger;
  /** Whether Temporal accepts Casement's search attributes. */
  searchable: () => Promise<boolean>;
}
