import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeObject } from '../../model/kubernetes/objects.js';
import type { Collection, Selector } from './client.js';
import type { CacheChange, InformerCache } from './informer-cache.js';
import { watch } from './watch.js';

/** How long to wait after an event, so that a burst of events causes one check. */
const SETTLE_MS = 25;

/** Calls `onChange` once it has started, and then for each change, until the signal aborts. */
type ChangeSource = (signal: AbortSignal, onChange: () => void) => void;

export function watchChanges(collection: Collection<KubeObject>, selector: Selector): ChangeSource {
  return (signal, onEvent) => void watch(collection, { ...selector, signal, onEvent, fromCache: true });
}

export function cacheChanges<T extends KubeObject>(
  cache: InformerCache<T>,
  isRelevant: (object: T) => boolean,
): ChangeSource {
  return (signal, onChange) => {
    const listener = (changes: CacheChange<T>[]) => {
      if (changes.some(({ object }) => isRelevant(object))) onChange();
    };
    cache.events.on('change', listener);
    signal.addEventListener('abort', () => cache.events.off('change', listener), { once: true });
    onChange();
  };
}

interface WaitOptions<T> {
  watching: ChangeSource[];
  signal: AbortSignal;
  /** How long to keep checking. */
  forMs: number;
  /** Check this often even if nothing that is watched has changed. */
  everyMs: number;
  until: (result: T) => boolean;
}

/** Checks now and after each change. Returns the first result that passes `until`, or the last when time is up. */
export async function waitForResult<T>(check: () => Promise<T>, options: WaitOptions<T>): Promise<T> {
  let result = await check();
  if (options.until(result)) return result;

  const deadline = Date.now() + options.forMs;
  const finished = new AbortController();
  let changed = new AbortController();
  const onEvent = () => changed.abort();
  for (const begin of options.watching) begin(finished.signal, onEvent);
  options.signal.addEventListener('abort', onEvent, { signal: finished.signal });
  try {
    while (!options.until(result) && Date.now() < deadline) {
      await sleep(options.everyMs, undefined, { signal: changed.signal }).catch(() => sleep(SETTLE_MS));
      options.signal.throwIfAborted();
      changed = new AbortController();
      result = await check();
    }
    return result;
  } finally {
    finished.abort();
  }
}
