import { setTimeout as sleep } from 'node:timers/promises';
import { errorMessage } from '../../lab/errors.js';

type Met<T> = Exclude<T, false | null | undefined>;

/**
 * Polls until the check gives something truthy, and gives that. A check may instead assert: it passes once it
 * no longer throws and returns true, and its last complaint goes into the failure.
 */
export async function eventually<T>(what: string, check: () => T | Promise<T>, timeoutMs = 60_000): Promise<Met<T>> {
  const began = Date.now();
  for (;;) {
    let complaint = '';
    try {
      const result = await check();
      if (result) return result as Met<T>;
    } catch (error) {
      complaint = `: ${errorMessage(error)}`;
    }
    const waitedMs = Date.now() - began;
    if (waitedMs > timeoutMs) throw new Error(`Waited ${timeoutMs / 1000} s in vain until ${what}${complaint}`);
    // Each poll costs the lab's servers time that the awaited work needs.
    await sleep(waitedMs < 1000 ? 100 : 250);
  }
}
