import { isDeepStrictEqual } from 'node:util';
import { API_GROUP } from '../../model/contract/names.js';
import type { Lease } from '../../model/kubernetes/objects.js';
import { CasementError } from '../../model/util/errors.js';
import type { Collection, Kube } from '../kube/client.js';
import { retryingConflicts } from '../kube/errors.js';
import { Leases } from '../kube/resources.js';

const LEASE = 'casement-cluster';
const NAME_ANNOTATION = `${API_GROUP}/cluster`;
const TEMPORAL_ANNOTATION = `${API_GROUP}/temporal`;
const KEY_ANNOTATION = `${API_GROUP}/cluster-key`;

/** Identifies the workers that serve the cluster. */
export interface WorkerIdentity {
  build: string;
  /** The ID of their Temporal namespace. */
  temporal: string;
}

const readHolder = ({ metadata, spec }: Lease): WorkerIdentity => ({
  build: spec?.holderIdentity ?? '',
  temporal: metadata.annotations?.[TEMPORAL_ANNOTATION] ?? '',
});

/** Reads the cluster's key. It is stored with the Lease's UID, so a copy restored in another cluster has none. */
function readKey(lease: Lease | undefined): string | undefined {
  const [key, uid] = lease?.metadata.annotations?.[KEY_ANNOTATION]?.split(' ') ?? [];
  return uid === lease?.metadata.uid ? key : undefined;
}

/** The Lease in which workers record the cluster's name in Temporal, and which of them serve the cluster. */
export class Registration {
  private readonly leases: Collection<Lease>;

  constructor(
    private readonly kube: Kube,
    private readonly namespace: string,
  ) {
    this.leases = kube.of(Leases, namespace);
  }

  /** Returns the cluster's name, which is unset until a worker has started. Throws if it is not the `expected` one. */
  async name(expected?: string): Promise<string | undefined> {
    return this.nameIn(await this.leases.get(LEASE), expected);
  }

  /** Returns the cluster's key and the workers that serve it. */
  async read(): Promise<{ key?: string; holder?: WorkerIdentity }> {
    const lease = await this.leases.get(LEASE);
    return { key: readKey(lease), holder: lease && readHolder(lease) };
  }

  /** Records the cluster and the holder, and returns the holder afterwards. With `keep`, an existing holder stays. */
  record(
    { name, key }: { name: string; key: string },
    holder: WorkerIdentity,
    other: 'replace' | 'keep',
  ): Promise<WorkerIdentity> {
    return retryingConflicts(async () => {
      const found = await this.leases.get(LEASE);
      const present = found && this.nameIn(found, name) ? readHolder(found) : undefined;
      const next = present && other === 'keep' ? present : holder;
      if (isDeepStrictEqual(present, next) && readKey(found) === key) return next;
      const named = { [NAME_ANNOTATION]: name, [TEMPORAL_ANNOTATION]: next.temporal };
      const spec = { holderIdentity: next.build };
      const lease = found ?? (await this.leases.create({ metadata: { name: LEASE, annotations: named }, spec }));
      const { uid = '', resourceVersion } = lease.metadata;
      const annotations = { ...named, [KEY_ANNOTATION]: `${key} ${uid}` };
      await this.leases.replace({ metadata: { name: LEASE, annotations, resourceVersion }, spec });
      return next;
    });
  }

  private nameIn(lease: Lease | undefined, expected?: string): string | undefined {
    const name = lease?.metadata.annotations?.[NAME_ANNOTATION];
    if (!name || !expected || name === expected) return name;
    throw new CasementError(
      'WrongCluster',
      `The cluster of context ${this.kube.context} is named "${name}", but --cluster or CASEMENT_CLUSTER says "${expected}". ` +
        'Correct that name, or choose another cluster with --context. ' +
        `To rename the cluster, stop its workers and run: kubectl -n ${this.namespace} delete lease ${LEASE}`,
    );
  }
}
