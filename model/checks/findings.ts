import type { Reason } from '../contract/reasons/index.js';
import { CasementError } from '../util/errors.js';

export const CLUSTER_SUBJECT = 'cluster';

/** One line of the output of "casement check". Only the outcome `failed` makes the command fail. */
export interface Finding {
  /** `cluster`, or a host's name. */
  subject: string;
  check: string;
  outcome: 'ok' | 'warning' | 'failed' | 'skipped';
  message: string;
  found?: string;
  required?: string;
  /** The reason of the underlying error, as a status would show it. */
  reason?: Reason;
}

export type Result = Omit<Finding, 'subject'>;

interface Comparison {
  found: string;
  required: string;
  /** Shown only if the outcome is not `ok`. */
  remedy?: string;
}

export function compared(check: string, outcome: Result['outcome'], { found, required, remedy }: Comparison): Result {
  const advice = remedy && outcome !== 'ok' ? `. ${remedy}` : '';
  return { check, outcome, message: `${found} (required: ${required})${advice}`, found, required };
}

export const skipped = (check: string, why: string): Result => ({
  check,
  outcome: 'skipped',
  message: `not checked: ${why}`,
});

export function failed(check: string, error: unknown): Result {
  if (!(error instanceof CasementError)) throw error;
  return { check, outcome: 'failed', message: error.message, reason: error.reason };
}

/** Runs a check and turns its error into a failed result, so that the other checks still report. */
export async function attempt(check: string, work: () => Result[] | Promise<Result[]>): Promise<Result[]> {
  try {
    return await work();
  } catch (error) {
    return [failed(check, error)];
  }
}

export const about = (subject: string, results: Result[]): Finding[] => results.map((one) => ({ subject, ...one }));
