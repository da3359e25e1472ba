/** A fault that the lab's user can act on. The reason `Usage` means that the request itself was wrong. */
export class LabError extends Error {
  override readonly name = 'LabError';

  constructor(
    readonly reason: string,
    message: string,
  ) {
    super(message);
  }
}

export function errorMessage(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** An error in a form that can be sent to another process. */
export interface SentError {
  reason: string;
  message: string;
}

export function sendable(error: unknown): SentError {
  return { reason: error instanceof LabError ? error.reason : 'LabFailed', message: errorMessage(error) };
}
