/** Shares one job per key among concurrent callers, and aborts it only when the last of them has left. */
export class SharedWork<T> {
  private readonly jobs = new Map<string, { result: Promise<T>; stop: AbortController; waiting: number }>();

  async run(key: string, work: (signal: AbortSignal) => Promise<T>, signal?: AbortSignal): Promise<T> {
    signal?.throwIfAborted();
    const stop = new AbortController();
    const job = this.jobs.get(key) ?? { result: work(stop.signal), stop, waiting: 0 };
    this.jobs.set(key, job);
    job.waiting++;
    let giveUp = () => {};
    try {
      return await new Promise<T>((resolve, reject) => {
        giveUp = () => reject(signal?.reason as Error);
        signal?.addEventListener('abort', giveUp);
        job.result.then(resolve, reject);
      });
    } finally {
      signal?.removeEventListener('abort', giveUp);
      if (--job.waiting === 0) {
        this.jobs.delete(key);
        job.stop.abort();
      }
    }
  }
}
