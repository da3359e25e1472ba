import { randomInt } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import type { Collection, Kube } from '../../../clients/kube/client.js';
import { tolerating } from '../../../clients/kube/errors.js';
import { Nodes, type ApiResource } from '../../../clients/kube/resources.js';
import type { Node } from '../../../model/kubernetes/objects.js';
import type { Surroundings } from '../../controllers/loop.js';
import { CLUSTER_LABEL, CORE_GROUP, apiGroupName, poolKinds, type ApiVersion, type PoolKinds } from '../kinds.js';
import type { Cluster, Machine, PoolObject, Reference } from '../objects.js';
import { Servers } from '../servers.js';
import { Mirror } from './mirror.js';
import { pausedStatus } from './status.js';

const SUFFIX_LETTERS = 'bcdfghjklmnpqrstvwxz2456789';

export const randomSuffix = () => Array.from({ length: 5 }, () => SUFFIX_LETTERS[randomInt(27)]).join('');
export const isDeleting = ({ metadata }: PoolObject) => metadata.deletionTimestamp !== undefined;
export const createdAt = ({ metadata }: PoolObject) => Date.parse(metadata.creationTimestamp ?? '');
export const isAnnotated = ({ metadata }: PoolObject, key: string) => key in (metadata.annotations ?? {});
const isPaused = (cluster: Cluster, object: PoolObject) =>
  cluster.spec.paused === true || isAnnotated(object, `${CORE_GROUP}/paused`);

export function ownerReference({ apiVersion = '', kind = '', metadata: { name, uid = '' } }: PoolObject) {
  return { apiVersion, kind, name, uid };
}

export const controlledBy = (owner: PoolObject) => [
  { ...ownerReference(owner), controller: true, blockOwnerDeletion: true },
];

export const isOwnedBy = (owner: PoolObject) => (object: PoolObject) =>
  object.metadata.ownerReferences?.some(({ uid }) => uid === owner.metadata.uid) ?? false;

const onTheWire = (value: unknown): unknown => JSON.parse(JSON.stringify(value ?? null));
const same = (one: unknown, other: unknown) => isDeepStrictEqual(onTheWire(one), onTheWire(other));

/** What the controllers share. `lab.kube` is the nodes' cluster; every other call goes to the management cluster. */
export class World {
  readonly kinds: PoolKinds;
  readonly servers: Servers;
  readonly nodes: Mirror<Node>;
  private readonly mirrors = new Map<string, Mirror<PoolObject>>();

  constructor(
    readonly lab: Surroundings,
    readonly management: Kube,
    readonly version: ApiVersion,
  ) {
    this.kinds = poolKinds(version);
    this.servers = new Servers(lab);
    this.nodes = new Mirror(lab.kube.of(Nodes), lab.signal);
  }

  everywhere<T extends PoolObject>(kind: ApiResource<T>): Mirror<T> {
    const mirror = this.mirrors.get(kind.kind) ?? new Mirror<PoolObject>(this.management.of(kind), this.lab.signal);
    this.mirrors.set(kind.kind, mirror);
    return mirror as Mirror<T>;
  }

  beside<T extends PoolObject>(object: PoolObject, kind: ApiResource<T>): Collection<T> {
    return this.management.of(kind, object.metadata.namespace);
  }

  findKind<T extends PoolObject>(reference: Omit<Reference, 'name' | 'kind'> & { kind?: string }) {
    const matches = (known: ApiResource<unknown>) =>
      known.kind === reference.kind && apiGroupName(known) === apiGroupName(reference);
    return Object.values(this.kinds).find(matches) as ApiResource<T> | undefined;
  }

  async resolve<T extends PoolObject>(from: PoolObject, reference: Reference | undefined): Promise<T | undefined> {
    const kind = reference && this.findKind<T>(reference);
    return kind && this.find(from, kind, reference.name);
  }

  async findOwner<T extends PoolObject>(object: PoolObject, kind: ApiResource<T>): Promise<T | undefined> {
    const owner = object.metadata.ownerReferences?.find((candidate) => candidate.kind === kind.kind);
    return owner && this.find(object, kind, owner.name);
  }

  async ownedBy<T extends PoolObject>(owner: PoolObject, kind: ApiResource<T>): Promise<T[]> {
    return (await this.beside(owner, kind).list()).filter(isOwnedBy(owner));
  }

  /**
   * Returns the object's Cluster. While either is paused, it records that in the object's status and returns
   * `undefined`.
   */
  async activeCluster(object: PoolObject & { spec: { clusterName: string } }): Promise<Cluster | undefined> {
    const cluster = await this.findCluster(object, object.spec.clusterName);
    if (!isPaused(cluster, object)) return cluster;
    await this.setStatus(object, pausedStatus(this.version, object));
    return undefined;
  }

  /**
   * Returns the Machine that owns a provider's object. A provider does nothing without an owner, or while it is paused.
   */
  async activeMachine(object: PoolObject): Promise<Machine | undefined> {
    const [cluster, machine] = await Promise.all([
      this.findCluster(object, object.metadata.labels?.[CLUSTER_LABEL] ?? ''),
      this.findOwner(object, this.kinds.machines),
    ]);
    return isPaused(cluster, object) ? undefined : machine;
  }

  /** Writes only what differs, and fails with 409 if the object has changed since it was read. */
  async update<T extends PoolObject>(
    object: T,
    changes: { metadata?: Partial<T['metadata']>; spec?: object },
  ): Promise<T> {
    const wanted = { ...object, ...changes, metadata: { ...object.metadata, ...changes.metadata } };
    return same(wanted, object) ? object : this.home(object).replace(wanted);
  }

  async setStatus<T extends PoolObject>(object: T, status: object): Promise<T> {
    return same(status, object.status) ? object : this.home(object).replace({ ...object, status }, 'status');
  }

  async delete(object: PoolObject): Promise<void> {
    const { name, uid } = object.metadata;
    if (!isDeleting(object)) await this.home(object).delete(name, { preconditions: { uid } });
  }

  async hold<T extends PoolObject>(object: T, finalizer: string): Promise<T> {
    const finalizers = [...new Set([...(object.metadata.finalizers ?? []), finalizer])];
    return isDeleting(object) ? object : this.update<T>(object, { metadata: { ...object.metadata, finalizers } });
  }

  async release(object: PoolObject, finalizer: string): Promise<void> {
    const finalizers = object.metadata.finalizers?.filter((other) => other !== finalizer);
    await tolerating([404], this.update(object, { metadata: { finalizers } }));
  }

  /** Reads an object. If the cache does not have it, it asks the API server. */
  private async find<T extends PoolObject>(
    from: PoolObject,
    kind: ApiResource<T>,
    name: string,
  ): Promise<T | undefined> {
    return this.everywhere(kind).get(from.metadata.namespace, name) ?? (await this.beside(from, kind).get(name));
  }

  private async findCluster(object: PoolObject, name: string): Promise<Cluster> {
    const cluster = name && (await this.find(object, this.kinds.clusters, name));
    if (!cluster) throw new Error(`there is no Cluster "${name}"`);
    return cluster;
  }

  private home<T extends PoolObject>(object: T): Collection<T> {
    const kind = this.findKind<T>(object);
    if (!kind) throw new Error(`${object.kind ?? ''} is not a kind of the pools`);
    return this.beside(object, kind);
  }
}
