import { EventEmitter, once } from 'node:events';
import type { KubeObject } from '../../model/kubernetes/objects.js';
import { Collection, type Kube, type Listing, type Selector } from './client.js';
import type { Resource } from './resources.js';
import { watch, type WatchEvent } from './watch.js';

/** A watch that is this far behind is not waited for. */
const CATCH_UP_MS = 250;
/** A connection that has died silently looks like a quiet cluster. */
const TRUST_MS = 10_000;

/** Straight from the API server, or from the copy. */
export type Read = 'all' | 'recent';

/** One that is no number compares as neither older nor newer, and then every read goes to the API server. */
const versionOf = ({ metadata }: KubeObject) => Number(metadata.resourceVersion);

/**
 * A collection that also keeps a copy of its objects, so that a step on one host need not list the whole fleet.
 * Only `recent` reads the copy. Callers share its objects, and must not change them.
 */
export class Mirror<T extends KubeObject> extends Collection<T> {
  private objects = new Map<string, T>();
  private inOrder?: T[];
  private readonly changes = new EventEmitter<{ change: [T] }>().setMaxListeners(0);
  private isWatched = false;
  /** How far the copy has come, and the newest version that a call on a single object has shown. */
  private versions = { copied: 0, shown: 0 };
  private times = { listed: 0, heard: 0, doubted: 0 };
  private listing?: Promise<T[]>;

  constructor(
    kube: Kube,
    resource: Resource<T>,
    private readonly scope: Selector & { namespace?: string } = {},
  ) {
    super(kube.transport, resource, scope.namespace);
  }

  /** Keeps the copy until the signal aborts. */
  async follow(signal: AbortSignal): Promise<void> {
    const lose = () => (this.isWatched = false);
    await watch(this, { ...this.selector(), signal, onEvent: (event) => this.hear(event), onError: lose });
    lose();
  }

  /**
   * Every object, as of no earlier than anything that this process has read or written here. Others' changes show
   * when the watch brings them: in milliseconds, and within TRUST_MS even if it has died.
   */
  async recent(): Promise<T[]> {
    if (!this.isWatched) return this.all();
    const { shown } = this.versions;
    const isCurrent = () => this.isTrusted() && this.versions.copied >= shown;
    if (isCurrent()) return this.copy();
    const patience = AbortSignal.timeout(CATCH_UP_MS);
    while (this.isTrusted() && !isCurrent() && !patience.aborted) {
      await once(this.changes, 'change', { signal: patience }).catch(() => undefined);
    }
    // A list that began before this call may be too old. The next one is shared by all who waited for it.
    if (!isCurrent()) await this.listing?.catch(() => undefined);
    return isCurrent() ? this.copy() : (this.listing ??= this.all().finally(() => (this.listing = undefined)));
  }

  /** Straight from the API server. */
  all(): Promise<T[]> {
    return this.list(this.selector());
  }

  /** Calls back whenever such an object may have changed, until the signal aborts. */
  onChange(matters: (object: T) => boolean, signal: AbortSignal, callback: () => void): void {
    const listener = (object: T) => {
      if (matters(object)) callback();
    };
    this.changes.on('change', listener);
    signal.addEventListener('abort', () => this.changes.off('change', listener), { once: true });
  }

  override async snapshot(selector: Selector): Promise<Listing<T>> {
    const [began, before] = [performance.now(), Math.max(this.versions.copied, this.versions.shown)];
    const listing = await super.snapshot(selector);
    const { labelSelector, fieldSelector } = this.scope;
    if (selector.labelSelector !== labelSelector || selector.fieldSelector !== fieldSelector) return listing;
    const items = listing.items.map((item) => this.known(item));
    const version = Number(listing.resourceVersion);
    // Versions go back when etcd is restored from a backup.
    if (version < before) this.versions = { copied: 0, shown: 0 };
    if (version > this.versions.copied) this.replaceAll(items, version);
    this.times.listed = Math.max(this.times.listed, began);
    return { ...listing, items };
  }

  override async get(name: string): Promise<T | undefined> {
    const object = await super.get(name);
    if (!object && this.objects.has(name)) this.times.doubted = performance.now();
    return object && this.show(object);
  }

  override async create(object: object): Promise<T> {
    return this.show(await super.create(object));
  }

  override async replace(object: T, subresource?: string): Promise<T> {
    return this.show(await super.replace(object, subresource));
  }

  override async patch(name: string, body: object, subresource?: string): Promise<T> {
    return this.show(await super.patch(name, body, subresource));
  }

  /** The answer to a deletion names no version to wait for. */
  override async delete(name: string, options?: object): Promise<void> {
    await super.delete(name, options).finally(() => (this.times.doubted = performance.now()));
  }

  private selector(): Selector {
    return { labelSelector: this.scope.labelSelector, fieldSelector: this.scope.fieldSelector };
  }

  private isTrusted(): boolean {
    const { listed, heard, doubted } = this.times;
    return this.isWatched && listed > doubted && performance.now() - Math.max(listed, heard) < TRUST_MS;
  }

  private show(object: T): T {
    this.versions.shown = Math.max(this.versions.shown, versionOf(object));
    return object;
  }

  /** An unchanged object stays the same one, and so does all that has been worked out from it. */
  private known(object: T): T {
    const kept = this.objects.get(object.metadata.name);
    return kept && kept.metadata.uid === object.metadata.uid && versionOf(kept) === versionOf(object) ? kept : object;
  }

  private replaceAll(items: T[], version: number): void {
    const before = this.objects;
    this.objects = new Map(items.map((item) => [item.metadata.name, item]));
    [this.inOrder, this.versions.copied] = [undefined, version];
    // The watch will pass over these, as older than the copy.
    const differing = [
      ...items.filter((item) => before.get(item.metadata.name) !== item),
      ...[...before.values()].filter(({ metadata }) => !this.objects.has(metadata.name)),
    ];
    for (const object of differing) this.changes.emit('change', object);
  }

  private hear(event: WatchEvent<T>): void {
    if (event.type === 'LISTED') {
      this.isWatched = true;
      return;
    }
    const { object } = event;
    if (versionOf(object) <= this.versions.copied) return;
    if (event.type === 'DELETED') this.objects.delete(object.metadata.name);
    else this.objects.set(object.metadata.name, object);
    [this.inOrder, this.versions.copied, this.times.heard] = [undefined, versionOf(object), performance.now()];
    this.changes.emit('change', object);
  }

  private copy(): T[] {
    return (this.inOrder ??= [...this.objects.values()].sort((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1)));
  }
}
