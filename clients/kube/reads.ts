import { setMaxListeners } from 'node:events';
import type { KubeObject } from '../../model/kubernetes/objects.js';
import type { Collection, Selector } from './client.js';
import { watch, type WatchEvent } from './watch.js';

export type List = <T extends KubeObject>(collection: Collection<T>, selector?: Selector) => Promise<T[]>;

export const listAfresh: List = (collection, selector) => collection.list(selector);

function watchedList<T extends KubeObject>(
  collection: Collection<T>,
  selector: Selector,
  signal: AbortSignal,
  onChange: () => void,
) {
  const objects = new Map<string | undefined, T>();
  let [isListed, fault]: [boolean, unknown] = [false, undefined];
  const answered = new Promise<void>((resolve) => {
    const onEvent = (event: WatchEvent<T>) => {
      if (event.type === 'LISTED') objects.clear();
      for (const object of event.type === 'LISTED' ? event.items : [event.object])
        objects.set(object.metadata.uid, object);
      if (event.type === 'DELETED') objects.delete(event.object.metadata.uid);
      if (isListed || fault) onChange();
      isListed = true;
      resolve();
    };
    const onError = (error: unknown) => {
      fault = error;
      resolve();
    };
    void watch(collection, { ...selector, signal, onEvent, onError }).then(() => onError(signal.reason));
  });
  return async () => {
    await answered;
    if (!isListed) throw fault;
    // In the API server's order, which does not depend on when each changed.
    return [...objects.values()].sort((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1));
  };
}

/**
 * For objects that are large or many, change seldom, and are needed at every step. Each list starts a watch.
 * Unlike a `Mirror`, it is for objects that Casement never writes, so it never asks the API server again.
 */
export function listByWatching(signal: AbortSignal, onChange: () => void): List {
  const lists = new Map<string, () => Promise<KubeObject[]>>();
  setMaxListeners(0, signal);
  return <T extends KubeObject>(collection: Collection<T>, selector: Selector = {}) => {
    const key = JSON.stringify([collection.path, selector]);
    const read = lists.get(key) ?? watchedList(collection, selector, signal, onChange);
    lists.set(key, read);
    return read() as Promise<T[]>;
  };
}
