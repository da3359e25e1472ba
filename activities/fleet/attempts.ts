import { setTimeout as sleep } from 'node:timers/promises';
import { errorMessage } from '../../model/util/errors.js';

/** A webhook that hangs holds each request for up to 30 seconds. */
const WAIT_FOR_RETRY_MS = 300;

/** Runs work that every reconcile repeats. Work that failed last time is retried without delaying the reconcile. */
export class Attempts {
  private readonly failures = new Map<string, { message: string; retry?: Promise<void> }>();

  /** Runs the work. Returns the message of its last error, until the work with that key has succeeded. */
  async run(key: string, work: () => Promise<unknown>): Promise<string | undefined> {
    const attempt = () =>
      work().then(
        () => void this.failures.delete(key),
        (error: unknown) => void this.failures.set(key, { message: errorMessage(error) }),
      );
    const failure = this.failures.get(key);
    await (failure ? Promise.race([(failure.retry ??= attempt()), sleep(WAIT_FOR_RETRY_MS)]) : attempt());
    return this.failures.get(key)?.message;
  }
}
