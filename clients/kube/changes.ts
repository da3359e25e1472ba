import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeObject } from '../../model/kubernetes/objects.js';
import type { Collection, Selector } from './client.js';
import type { Change, InformerCache } from './informer-cache.js';
import { watch } from './watch.js';

/** Lets a burst of events become one look. */
const SETTLE_MS = 25;

/** Calls back once it has begun, and then for each change, until the signal aborts. */
type Watching = (signal: AbortSignal, onChange: () => void) => void;

/** Opens a watch of its own. */
export function changesOf(collection: Collection<KubeObject>, selector: Selector): Watching {
  return (signal, onEvent) => void watch(collection, { ...selector, signal, onEvent, fromCache: true });
}

export function changesIn<T extends KubeObject>(cache: InformerCache<T>, matters: (object: T) => boolean): Watching {
  return (signal, onChange) => {
    const listener = (changes: Change<T>[]) => {
      if (changes.some(({ object }) => matters(object))) onChange();
    };
    cache.events.on('change', listener);
    signal.addEventListener('abort', () => cache.events.off('change', listener), { once: true });
    onChange();
  };
}

export interface Looking<T> {
  watching: Watching[];
  signal: AbortSignal;
  /** How long to go on. */
  forMs: number;
  /** Look this often even if nothing that is watched has changed. */
  everyMs: number;
  until: (result: T) => boolean;
}

/** Looks at once and after each change, and gives the first result that will do, or the last one when time is up. */
export async function lookUntil<T>(look: () => Promise<T>, options: Looking<T>): Promise<T> {
  let result = await look();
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
      result = await look();
    }
    return result;
  } finally {
    finished.abort();
  }
}
