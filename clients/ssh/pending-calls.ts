export type Done<T> = (error?: Error | null, value?: T) => void;

/** The calls in flight on one connection. Each has a deadline, and all fail as soon as the connection ends. */
export class PendingCalls {
  /** Why the connection ended, once it has. */
  endedBy?: Error;
  private readonly listeners = new Set<(error: Error) => void>();

  /** A missed deadline is reported to `onTimeout`, which must end the connection. */
  constructor(private readonly onTimeout: (cause: string) => void) {}

  async run<T>(timeoutMs: number, start: (done: Done<T>) => void): Promise<T> {
    if (this.endedBy) throw this.endedBy;
    const deadline = setTimeout(() => this.onTimeout(`no answer came in ${timeoutMs / 1000} s`), timeoutMs);
    let fail: (error: Error) => void = () => undefined;
    try {
      return await new Promise<T>((resolve, reject) => {
        this.onEnd((fail = reject));
        start((error, value) => (error ? reject(error) : resolve(value as T)));
      });
    } finally {
      clearTimeout(deadline);
      this.listeners.delete(fail);
    }
  }

  onEnd(listener: (error: Error) => void): void {
    this.listeners.add(listener);
  }

  end(error: Error): void {
    this.endedBy = error;
    for (const listener of this.listeners) listener(error);
  }
}
