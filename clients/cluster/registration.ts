import { isDeepStrictEqual } from 'node:util';
import { FleetStatusSchema } from '../../model/api/fleet.js';
import { API_GROUP, FLEET_NAME } from '../../model/contract/names.js';
import { POOLS_CONFIG_MAP } from '../../model/contract/pools.js';
import type { Lease } from '../../model/kubernetes/objects.js';
import { CasementError } from '../../model/util/errors.js';
import type { Collection, Kube } from '../kube/client.js';
import { retryingConflicts } from '../kube/errors.js';
import { ConfigMaps, Leases, Pods, WindowsFleets } from '../kube/resources.js';
import { SLOTS_LEASE } from './slots.js';

const LEASE = 'casement-cluster';
const NAME_ANNOTATION = `${API_GROUP}/cluster`;
const TEMPORAL_ANNOTATION = `${API_GROUP}/temporal`;
const KEY_ANNOTATION = `${API_GROUP}/cluster-key`;

/** The fleet's status fields that only a worker writes. The CRD's defaults and a pause command write others. */
const ReportSchema = FleetStatusSchema.pick({ hosts: true, reason: true, problems: true });

/** Identifies the workers that serve the cluster. */
interface WorkerIdentity {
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

  async read(): Promise<{ key?: string; holder?: WorkerIdentity }> {
    const lease = await this.leases.get(LEASE);
    return { key: readKey(lease), holder: lease && readHolder(lease) };
  }

  /** Records the cluster and the holder, and returns the holder afterwards. With `keep`, an existing holder stays. */
  record({ name, key }: { name: string; key: string }, holder: WorkerIdentity, other: 'replace' | 'keep') {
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

  /**
   * Whether a worker has ever served this cluster. One of Casement 0.1 does not register, so it is known by what it
   * leaves. `identities` are those of Temporal's pollers, as PID@HOSTNAME, and a pod's hostname is its name.
   */
  async hasHadWorker(identities: string[]): Promise<boolean> {
    if (await this.name()) return true;
    const hostnames = identities.flatMap((identity) => /^\d+@([a-z0-9][a-z0-9.-]*)$/.exec(identity)?.[1] ?? []);
    const [fleet, ...traces] = await Promise.all([
      this.kube.of(WindowsFleets, this.namespace).get(FLEET_NAME),
      this.kube.of(ConfigMaps, this.namespace).get(POOLS_CONFIG_MAP),
      this.leases.get(SLOTS_LEASE),
      ...hostnames.map((name) => this.kube.of(Pods, this.namespace).get(name)),
    ]);
    return traces.some(Boolean) || Object.keys(ReportSchema.safeParse(fleet?.status).data ?? {}).length > 0;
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
