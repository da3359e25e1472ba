import { setTimeout as sleep } from 'node:timers/promises';
import { LabError } from '../errors.js';

const PATIENCE_MS = 60_000;

/** Sleeps, but wakes early and quietly when the signal aborts. */
export async function pause(ms: number, signal: AbortSignal): Promise<void> {
  if (ms > 0) await sleep(ms, undefined, { signal }).catch(() => undefined);
}

export function aborted(signal: AbortSignal): Promise<void> {
  if (signal.aborted) return Promise.resolve();
  return new Promise((resolve) => signal.addEventListener('abort', () => resolve(), { once: true }));
}

type Results<T> = { -readonly [Index in keyof T]: Awaited<T[Index]> };

/** Like `Promise.all`, but fails only once every part has ended, so that nothing starts during the clean-up. */
export async function together<T extends readonly unknown[] | []>(parts: T): Promise<Results<T>> {
  await Promise.allSettled(parts);
  return Promise.all(parts);
}

/** Polls until the check gives something truthy, and gives that. */
export async function until<T>(what: string, check: () => T | Promise<T>): Promise<NonNullable<T>> {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(100)) {
    const result = await check();
    if (result) return result;
  }
  throw new LabError('LabFailed', `Waited in vain until ${what}.`);
}
