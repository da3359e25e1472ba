// The judges' own watch. Unlike the product's it resumes where it broke off, and says so if it could not.

import { createInterface } from 'node:readline';
import type { Collection, Selector } from '../../clients/kube/client.js';
import type { KubeObject } from '../../model/kubernetes/objects.js';
import { pause } from '../util/waiting.js';

const RECONNECT_MS = 200;

type WireEvent<T> =
  { type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK'; object: T } | { type: 'ERROR'; object: { code?: number } };

export interface Follower {
  hadGap(): boolean;
  stop(): Promise<void>;
}

/** Shows the observer the whole collection after every single event. Resolves after the first listing. */
export async function follow<T extends KubeObject>(
  collection: Collection<T>,
  { labelSelector }: Selector,
  observer: { observe(objects: T[]): void },
): Promise<Follower> {
  const stopping = new AbortController();
  let objects = new Map<string, T>();
  /** Unset once the server has forgotten it. */
  let version: string | undefined;
  let listings = 0;

  async function list(): Promise<void> {
    const { items, resourceVersion } = await collection.snapshot({ labelSelector });
    objects = new Map(items.map((object) => [object.metadata.name, object]));
    version = resourceVersion;
    listings++;
    observer.observe(items);
  }

  function take(event: WireEvent<T>): void {
    if (event.type === 'ERROR') {
      if (event.object.code === 410) version = undefined;
      return;
    }
    version = event.object.metadata.resourceVersion;
    if (event.type === 'BOOKMARK') return;
    if (event.type === 'DELETED') objects.delete(event.object.metadata.name);
    else objects.set(event.object.metadata.name, event.object);
    observer.observe([...objects.values()]);
  }

  async function watchOnce(): Promise<void> {
    if (version === undefined) await list();
    const query = { labelSelector, watch: 'true', allowWatchBookmarks: 'true', resourceVersion: version };
    const input = await collection.transport.open({ method: 'GET', path: collection.path, query }, stopping.signal);
    const lines = createInterface({ input }).on('error', () => undefined);
    for await (const line of lines) take(JSON.parse(line) as WireEvent<T>);
  }

  async function watchUntilStopped(): Promise<void> {
    while (!stopping.signal.aborted) {
      await watchOnce().catch(() => undefined);
      await pause(RECONNECT_MS, stopping.signal);
    }
  }

  await list();
  const watching = watchUntilStopped();
  return {
    hadGap: () => listings > 1 || version === undefined,
    async stop() {
      stopping.abort();
      await watching;
    },
  };
}
