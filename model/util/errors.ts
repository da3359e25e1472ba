import { lookUpReason, type Reason } from '../contract/reasons/index.js';

/**
 * A fault that a person can act on. Programs branch on `reason`; the message names the cause and the remedy.
 * Temporal retries a `retryable` one, and fails the step at once for any other. The catalogue of reasons decides
 * which it is. Pass `retryable` only where one error differs from the others with its reason.
 */
export class CasementError extends Error {
  readonly retryable: boolean;
  /** What was being read. It tells apart two faults that have the same reason. */
  subject?: string;

  constructor(
    readonly reason: Reason,
    message: string,
    options: { retryable?: boolean; cause?: unknown } = {},
  ) {
    super(message, { cause: options.cause });
    this.name = new.target.name;
    this.retryable = options.retryable ?? lookUpReason(reason).retryable ?? false;
  }
}

export function errorMessage(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function hasReason(error: unknown, ...reasons: Reason[]): error is CasementError {
  return error instanceof CasementError && reasons.includes(error.reason);
}

/** Returns `undefined` if the work fails for one of these reasons. */
export function ignoring<T>(reasons: Reason[], work: Promise<T>): Promise<T | undefined> {
  return work.catch((error: unknown) => {
    if (hasReason(error, ...reasons)) return undefined;
    throw error;
  });
}
