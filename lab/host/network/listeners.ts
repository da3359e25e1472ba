// The TCP ports and named pipes that a machine's processes listen on.
import type { Machine } from '../program.js';

export type Listener = { pid: number } & ({ address: string; port: number } | { pipe: string });

const listeners = new WeakMap<Machine, Set<Listener>>();

export const openListeners = (machine: Machine): Listener[] => [...(listeners.get(machine) ?? [])];

export const openPipes = (machine: Machine): string[] =>
  openListeners(machine).flatMap((listener) => ('pipe' in listener ? listener.pipe : []));

/** It is listed until the signal aborts. */
export function addListener(machine: Machine, listener: Listener, until: AbortSignal): void {
  if (until.aborted) return;
  const all = listeners.get(machine) ?? new Set<Listener>();
  listeners.set(machine, all.add(listener));
  until.addEventListener('abort', () => all.delete(listener));
}
