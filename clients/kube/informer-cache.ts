import { EventEmitter, once } from 'node:events';
import type { KubeObject, Metadata } from '../../model/kubernetes/objects.js';
import { Collection, type Kube, type Selector } from './client.js';
import type { ApiResource } from './resources.js';
import { watch, type WatchEvent } from './watch.js';

/** How long a read waits for the watch to catch up before it lists instead. */
const CATCH_UP_MS = 250;
const MAX_SILENCE_MS = 10_000;

/** A `live` read goes to the API server. A `cached` read goes there only if the cache may be out of date. */
export type ReadMode = 'cached' | 'live';

export interface CacheOptions extends Selector {
  namespace?: string;
  /** After this long without an event, a read lists again, because a dead connection looks like a quiet cluster. */
  maxSilenceMs?: number;
}

export interface CacheChange<T> {
  object: T;
  /** Unset when the object was added or deleted. */
  previous?: T;
}

interface CacheEvents<T> {
  change: [changes: CacheChange<T>[]];
  /** The watch has listed the objects, at its start or after a gap. */
  connect: [];
  disconnect: [error: unknown];
}

const cacheKey = ({ name, namespace = '' }: Pick<Metadata, 'name' | 'namespace'>) => `${namespace}/${name}`;
const parseVersion = ({ metadata }: KubeObject) => Number(metadata.resourceVersion);

/**
 * A collection that keeps its objects in memory, fed by a watch, so that a step on one host need not list the fleet.
 * Callers share the cached objects, and must not change them.
 */
export class InformerCache<T extends KubeObject> extends Collection<T> {
  readonly events = new EventEmitter<CacheEvents<T>>().setMaxListeners(0);
  isConnected = false;
  private readonly selector: Selector;
  private objects = new Map<string, T>();
  private sorted?: T[];
  private started?: Promise<void>;
  /** The version that the cache has reached, and the newest one that a call on a single object has returned. */
  private versions = { cached: 0, returned: 0 };
  private times = { listed: 0, lastEvent: 0, invalidated: 0 };
  private relisting?: Promise<T[]>;

  constructor(
    kube: Kube,
    resource: ApiResource<T>,
    private readonly options: CacheOptions = {},
  ) {
    super(kube.transport, resource, options.namespace);
    this.selector = { labelSelector: options.labelSelector, fieldSelector: options.fieldSelector };
  }

  get size(): number {
    return this.objects.size;
  }

  /** Starts the watch, unless it runs already. Resolves when the first list has succeeded or failed. */
  start(signal: AbortSignal): Promise<void> {
    return (this.started ??= new Promise((resolve) => {
      const onEvent = (event: WatchEvent<T>) => {
        this.handle(event);
        resolve();
      };
      const onError = (error: unknown) => {
        this.isConnected = false;
        this.events.emit('disconnect', error);
        resolve();
      };
      void watch(this, { ...this.selector, signal, onEvent, onError }).then(() => {
        this.isConnected = false;
        resolve();
      });
    }));
  }

  /**
   * Lists the objects. A cached read is never older than what this process has read or written through the cache.
   * Other changes show when the watch delivers them, or after `maxSilenceMs` if it has died.
   */
  async read(mode: ReadMode): Promise<T[]> {
    if (mode === 'cached') await this.started;
    if (mode === 'live' || !this.isConnected) return this.list(this.selector);
    const { returned } = this.versions;
    const isCurrent = () => this.isTrusted() && this.versions.cached >= returned;
    if (isCurrent()) return this.contents();
    const timeout = AbortSignal.timeout(CATCH_UP_MS);
    while (this.isTrusted() && !isCurrent() && !timeout.aborted) {
      await once(this.events, 'change', { signal: timeout }).catch(() => undefined);
    }
    // A list that began before this call may be too old. The next one is shared by all who waited for it.
    if (!isCurrent()) await this.relisting?.catch(() => undefined);
    if (isCurrent()) return this.contents();
    return (this.relisting ??= this.list(this.selector).finally(() => (this.relisting = undefined)));
  }

  /** Also refreshes the cache, if the selector is the cache's own. */
  override async snapshot(selector: Selector) {
    const began = performance.now();
    const before = Math.max(this.versions.cached, this.versions.returned);
    const listing = await super.snapshot(selector);
    const { labelSelector, fieldSelector } = this.selector;
    if (selector.labelSelector !== labelSelector || selector.fieldSelector !== fieldSelector) return listing;
    const items = listing.items.map((item) => this.reuse(item));
    const version = Number(listing.resourceVersion);
    // Versions go back when etcd is restored from a backup.
    if (version < before) this.versions = { cached: 0, returned: 0 };
    if (version > this.versions.cached) this.replaceAll(items, version);
    this.times.listed = Math.max(this.times.listed, began);
    return { ...listing, items };
  }

  override async get(name: string): Promise<T | undefined> {
    const object = await super.get(name);
    const isCached = this.objects.has(cacheKey({ name, namespace: this.options.namespace }));
    if (!object && isCached) this.times.invalidated = performance.now();
    return object && this.noteVersion(object);
  }

  override async create(object: object): Promise<T> {
    return this.noteVersion(await super.create(object));
  }

  override async replace(object: T, subresource?: string): Promise<T> {
    return this.noteVersion(await super.replace(object, subresource));
  }

  override async patch(...args: Parameters<Collection<T>['patch']>): Promise<T> {
    return this.noteVersion(await super.patch(...args));
  }

  /** Invalidates the cache, because the answer to a deletion names no version to wait for. */
  override async delete(name: string, options?: object): Promise<void> {
    await super.delete(name, options).finally(() => (this.times.invalidated = performance.now()));
  }

  private isTrusted(): boolean {
    const { listed, lastEvent, invalidated } = this.times;
    const silenceMs = performance.now() - Math.max(listed, lastEvent);
    return this.isConnected && listed > invalidated && silenceMs < (this.options.maxSilenceMs ?? MAX_SILENCE_MS);
  }

  private noteVersion(object: T): T {
    this.versions.returned = Math.max(this.versions.returned, parseVersion(object));
    return object;
  }

  /** Returns the cached object if it is unchanged, so that results memoized on it stay valid. */
  private reuse(object: T): T {
    const cached = this.find(object);
    return cached && parseVersion(cached) === parseVersion(object) ? cached : object;
  }

  /** A cached object of the same name with another UID is another object. */
  private find({ metadata }: T): T | undefined {
    const cached = this.objects.get(cacheKey(metadata));
    return cached?.metadata.uid === metadata.uid ? cached : undefined;
  }

  /** Reports the differences itself, since the watch's events for them will be older than the cache, and ignored. */
  private replaceAll(items: T[], version: number): void {
    const objects = new Map(items.map((item) => [cacheKey(item.metadata), item]));
    const listed = items.map((object) => ({ object, previous: this.find(object) }));
    const deleted = [...this.objects].flatMap(([key, object]) => (objects.has(key) ? [] : { object }));
    this.objects = objects;
    this.advance(version, [...listed.filter(({ object, previous }) => object !== previous), ...deleted]);
  }

  private handle(event: WatchEvent<T>): void {
    if (event.type === 'LISTED') {
      this.isConnected = true;
      this.events.emit('connect');
      return;
    }
    const { type, object } = event;
    if (parseVersion(object) <= this.versions.cached) return;
    const previous = type === 'DELETED' ? undefined : this.find(object);
    if (type === 'DELETED') this.objects.delete(cacheKey(object.metadata));
    else this.objects.set(cacheKey(object.metadata), object);
    this.times.lastEvent = performance.now();
    this.advance(parseVersion(object), [{ object, previous }]);
  }

  private advance(version: number, changes: CacheChange<T>[]): void {
    this.versions.cached = version;
    if (changes.length === 0) return;
    this.sorted = undefined;
    this.events.emit('change', changes);
  }

  /** Returns the objects sorted by name, as the API server lists them. */
  private contents(): T[] {
    return (this.sorted ??= [...this.objects].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, object]) => object));
  }
}
