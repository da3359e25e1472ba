/**
 * A fault that a person can act on. Programs branch on `reason`; the message names the cause and the remedy.
 * Temporal retries a `transient` one, and fails the step at once for any other.
 */
export class CasementError extends Error {
  readonly transient: boolean;

  constructor(
    readonly reason: string,
    message: string,
    options: { transient?: boolean; cause?: unknown } = {},
  ) {
    super(message, { cause: options.cause });
    this.name = new.target.name;
    this.transient = options.transient ?? false;
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function hasReason(error: unknown, ...reasons: string[]): error is CasementError {
  return error instanceof CasementError && reasons.includes(error.reason);
}
