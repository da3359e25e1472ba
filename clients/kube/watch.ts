import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeObject } from '../../model/kubernetes/objects.js';
import type { Collection, Selector } from './client.js';
import { hasCode, KubeError, type ApiStatus } from './errors.js';

const WATCH_SECONDS = 120;
/** A connection that died silently never ends, so it is cut this long after the server should have ended it. */
const WATCHDOG_MS = (WATCH_SECONDS + 15) * 1000;
const FIRST_BACKOFF_MS = 250;
const MAX_BACKOFF_MS = 10_000;

export type WatchEvent<T> = { type: 'LISTED'; items: T[] } | ObjectEvent<T>;
type ObjectEvent<T> = { type: 'ADDED' | 'MODIFIED' | 'DELETED'; object: T };
type WireEvent<T> = ObjectEvent<T> | { type: 'BOOKMARK'; object: T } | { type: 'ERROR'; object: ApiStatus };

export interface WatchOptions<T> extends Selector {
  signal: AbortSignal;
  /** `LISTED` comes first, and again whenever events may have been missed. */
  onEvent: (event: WatchEvent<T>) => void;
  onError?: (error: unknown) => void;
  /** Lists from the API server's cache. `LISTED` may then be a little old, and the later events follow it. */
  fromCache?: boolean;
}

/** Lists, then watches until the signal aborts, through resets, expired versions and restarts of the server. */
export async function watch<T extends KubeObject>(collection: Collection<T>, options: WatchOptions<T>): Promise<void> {
  const { signal, labelSelector, fieldSelector } = options;
  const age = options.fromCache ? ({ resourceVersion: '0' } as const) : {};
  const stopped = () => signal.aborted;
  let backoff = FIRST_BACKOFF_MS;
  while (!stopped()) {
    try {
      const { items, resourceVersion } = await collection.snapshot({ labelSelector, fieldSelector, ...age });
      if (!stopped()) options.onEvent({ type: 'LISTED', items });
      for (let version = resourceVersion; !stopped(); backoff = FIRST_BACKOFF_MS) {
        version = await follow(collection, version, options);
      }
    } catch (error) {
      if (stopped()) return;
      if (!hasCode(error, 410)) options.onError?.(error);
      await sleep(backoff, undefined, { signal }).catch(() => undefined);
      backoff = Math.min(backoff * 2, MAX_BACKOFF_MS);
    }
  }
}

/** Follows one connection to its end, and returns the version at which the next one starts. */
async function follow<T extends KubeObject>(collection: Collection<T>, version: string, options: WatchOptions<T>) {
  const { labelSelector, fieldSelector } = options;
  const query = {
    labelSelector,
    fieldSelector,
    watch: 'true',
    allowWatchBookmarks: 'true',
    resourceVersion: version,
    timeoutSeconds: String(WATCH_SECONDS),
  };
  const connection = new AbortController();
  const cut = () => connection.abort();
  const watchdog = setTimeout(cut, WATCHDOG_MS);
  options.signal.addEventListener('abort', cut);
  try {
    const input = await collection.transport.open({ method: 'GET', path: collection.path, query }, connection.signal);
    // Cutting the connection raises an error, which may come after the reader has stopped listening.
    const lines = createInterface({ input }).on('error', () => undefined);
    for await (const line of lines) {
      const event = JSON.parse(line) as WireEvent<T>;
      if (event.type === 'ERROR') throw new KubeError(event.object.code ?? 500, event.object, collection.path);
      version = event.object.metadata.resourceVersion ?? version;
      if (event.type !== 'BOOKMARK') options.onEvent(event);
    }
    return version;
  } finally {
    clearTimeout(watchdog);
    options.signal.removeEventListener('abort', cut);
    cut();
  }
}
