import { LabError } from '../errors.js';
import { aborted } from './waiting.js';

/** An undo stack that may be asked to unwind at any moment, even while things are still being started. */
export class Lifetime {
  /** Resolves once everything has been undone. */
  readonly ended: Promise<void>;
  private readonly ending = new AbortController();
  private readonly undos: (() => void | Promise<void>)[] = [];
  private readonly failures: unknown[] = [];
  private starting: Promise<unknown> = Promise.resolve();

  constructor(outside?: AbortSignal) {
    this.ended = aborted(this.signal).then(() => this.unwind());
    if (outside?.aborted) this.abort();
    else outside?.addEventListener('abort', () => this.abort(), { signal: this.signal });
  }

  get signal(): AbortSignal {
    return this.ending.signal;
  }

  defer(undo: () => void | Promise<void>): void {
    this.undos.push(undo);
  }

  /** Runs the start-up, and undoes it if it fails or is interrupted. */
  async begin<T>(start: () => Promise<T>): Promise<T> {
    const started = start();
    this.starting = started.catch(() => undefined);
    try {
      const result = await started;
      this.signal.throwIfAborted();
      return result;
    } catch (error) {
      this.abort();
      await this.ended;
      throw error;
    }
  }

  async end(): Promise<void> {
    this.abort();
    await this.ended;
    if (this.failures.length > 0) throw this.failures[0];
  }

  private abort(): void {
    this.ending.abort(new LabError('Interrupted', 'The lab was stopped.'));
  }

  private async unwind(): Promise<void> {
    await this.starting;
    for (const undo of this.undos.reverse()) {
      try {
        await undo();
      } catch (error) {
        this.failures.push(error);
      }
    }
  }
}
