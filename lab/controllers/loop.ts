import { appendFileSync } from 'node:fs';
import path from 'node:path';
import type { Collection, Kube, Selector } from '../../clients/kube/client.js';
import { hasCode } from '../../clients/kube/errors.js';
import { watch } from '../../clients/kube/watch.js';
import type { KubeObject } from '../../model/kubernetes/objects.js';
import { errorMessage } from '../errors.js';
import { labPaths } from '../paths.js';
import { pause } from '../util/waiting.js';

const RETRY_MS = 300;
const RESYNC_MS = 60_000;

export interface Surroundings {
  dir: string;
  kube: Kube;
  signal: AbortSignal;
  /** The file in the lab's logs that says why a controller is waiting. */
  log: string;
}

/** A collection that somebody else is watching already. */
export interface Feed<T> {
  list(): Promise<T[]>;
  subscribe(listener: () => void): void;
}

export interface Controller<T extends KubeObject> {
  name: string;
  /** Each of these objects is reconciled whenever any of them, or of `alsoOn`, changes. */
  of: Collection<T> | Feed<T>;
  selector?: Selector;
  alsoOn?: (Feed<KubeObject> | Collection<KubeObject> | [Collection<KubeObject>, Selector])[];
  /** Throws to say what it is waiting for, and to be called again soon. `lookAgainIn` is for what no event will announce. */
  reconcile(object: T, lookAgainIn: (ms: number) => void): Promise<void>;
}

/** Runs until the signal aborts. Events only wake it: every pass reads the present state. */
export async function runController<T extends KubeObject>(lab: Surroundings, controller: Controller<T>) {
  const { dir, signal, log } = lab;
  const { name, of, selector = {}, alsoOn = [] } = controller;
  const logged = new Set<string>();
  let woken = new AbortController();
  let nextPassAt = 0;

  const lookAgainIn = (ms: number) => void (nextPassAt = Math.min(nextPassAt, Date.now() + ms));
  const wake = () => woken.abort();
  const fail = (subject: string) => (error: unknown) => {
    lookAgainIn(RETRY_MS);
    const line = `${name}: ${subject}: ${errorMessage(error)}\n`;
    if (logged.has(line) || signal.aborted || hasCode(error, 409)) return;
    logged.add(line);
    appendFileSync(path.join(labPaths(dir).logs, log), `${new Date().toISOString()} ${line}`);
  };
  const pass = async () => {
    nextPassAt = Date.now() + RESYNC_MS;
    for (const object of (await of.list(selector).catch(fail('list'))) ?? []) {
      if (!signal.aborted) await controller.reconcile(object, lookAgainIn).catch(fail(object.metadata.name));
    }
  };

  signal.addEventListener('abort', wake);
  const follow = (source: Feed<KubeObject> | Collection<KubeObject>, narrowing: Selector = {}) =>
    'subscribe' in source ? source.subscribe(wake) : void watch(source, { ...narrowing, signal, onEvent: wake });
  follow(of, selector);
  for (const source of alsoOn) {
    if (Array.isArray(source)) follow(...source);
    else follow(source);
  }
  while (!signal.aborted) {
    woken = new AbortController();
    await pass();
    await pause(Math.max(1, nextPassAt - Date.now()), woken.signal);
  }
}
