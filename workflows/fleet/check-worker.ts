import type { CheckResult } from '../../model/checks/results.js';
import { activities } from '../common/activities.js';

/** Checks a worker's permissions and its access to the release's artifacts, for "casement check". It changes nothing. */
export function checkWorker(): Promise<CheckResult[]> {
  return activities("Checking this worker's permissions and artifacts").checkAsWorker();
}
