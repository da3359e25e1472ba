import type { Reason } from '../contract/reasons/index.js';
import { CasementError } from '../util/errors.js';

export const CLUSTER_SUBJECT = 'cluster';

/** One line of "casement check". Only `failed` fails it. */
export interface Finding {
  /** `cluster`, or a host's name. */
  subject: string;
  check: string;
  outcome: 'ok' | 'warning' | 'failed' | 'skipped';
  message: string;
  found?: string;
  required?: string;
  /** Of the error behind it, as in a status. */
  reason?: Reason;
}

export type Result = Omit<Finding, 'subject'>;

interface Comparison {
  found: string;
  required: string;
  /** Told only if the outcome is not `ok`. */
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

/** So that one check's error hides no other's result. */
export async function attempt(check: string, work: () => Result[] | Promise<Result[]>): Promise<Result[]> {
  try {
    return await work();
  } catch (error) {
    return [failed(check, error)];
  }
}

export const about = (subject: string, results: Result[]): Finding[] => results.map((one) => ({ subject, ...one }));
