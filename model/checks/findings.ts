import type { Reason } from '../contract/reasons/index.js';
import { CasementError } from '../util/errors.js';

export const CLUSTER_SUBJECT = 'cluster';

/** One line of the output of "casement check". Only the outcome `failed` makes the command fail. */
export interface SubjectCheckResult {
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

export type CheckResult = Omit<SubjectCheckResult, 'subject'>;

interface Comparison {
  found: string;
  required: string;
  /** Shown only if the outcome is not `ok`. */
  remedy?: string;
}

export function comparisonResult(
  check: string,
  outcome: CheckResult['outcome'],
  { found, required, remedy }: Comparison,
): CheckResult {
  const advice = remedy && outcome !== 'ok' ? `. ${remedy}` : '';
  return { check, outcome, message: `${found} (required: ${required})${advice}`, found, required };
}

export const skipped = (check: string, why: string): CheckResult => ({
  check,
  outcome: 'skipped',
  message: `not checked: ${why}`,
});

export function failed(check: string, error: unknown): CheckResult {
  if (!(error instanceof CasementError)) throw error;
  return { check, outcome: 'failed', message: error.message, reason: error.reason };
}

/** Runs a check and turns its error into a failed result, so that the other checks still report. */
export async function attempt(
  check: string,
  work: () => CheckResult[] | Promise<CheckResult[]>,
): Promise<CheckResult[]> {
  try {
    return await work();
  } catch (error) {
    return [failed(check, error)];
  }
}

export const withSubject = (subject: string, results: CheckResult[]): SubjectCheckResult[] =>
  results.map((one) => ({ subject, ...one }));
