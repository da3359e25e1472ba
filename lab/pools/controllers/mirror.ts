import type { Collection } from '../../../clients/kube/client.js';
import { watch, type WatchEvent } from '../../../clients/kube/watch.js';
import { qualifiedName, type KubeObject } from '../../../model/kubernetes/objects.js';
import type { Feed } from '../../controllers/loop.js';

/** A watch-fed copy of a collection, which all controllers share. Like a real controller's cache, it lags a little. */
export class Mirror<T extends KubeObject> implements Feed<T> {
  private objects = new Map<string, T>();
  private readonly listeners: (() => void)[] = [];

  constructor(
    private readonly collection: Collection<T>,
    signal: AbortSignal,
  ) {
    void watch(collection, { signal, onEvent: (event) => this.record(event) });
  }

  get(namespace: string | undefined, name: string): T | undefined {
    return this.objects.get(qualifiedName({ metadata: { namespace, name } }));
  }

  list(): Promise<T[]> {
    return Promise.resolve([...this.objects.values()]);
  }

  subscribe(listener: () => void): void {
    this.listeners.push(listener);
  }

  /**
   * Reads from the API server, for a controller that would create or delete something twice if it read an old state.
   */
  live(): Feed<T> {
    return { list: () => this.collection.list(), subscribe: (listener) => this.subscribe(listener) };
  }

  private record(event: WatchEvent<T>): void {
    if (event.type === 'LISTED') this.objects = new Map(event.items.map((object) => [qualifiedName(object), object]));
    else if (event.type === 'DELETED') this.objects.delete(qualifiedName(event.object));
    else this.objects.set(qualifiedName(event.object), event.object);
    for (const listener of this.listeners) listener();
  }
}
