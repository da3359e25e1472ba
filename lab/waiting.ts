import { setTimeout as sleep } from 'node:timers/promises';

/** Sleeps, but wakes early and quietly when the signal aborts. */
export async function pause(ms: number, signal: AbortSignal): Promise<void> {
  await sleep(ms, undefined, { signal }).catch(() => undefined);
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
