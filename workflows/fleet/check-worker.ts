import type { Result } from '../../model/checks/findings.js';
import { activities } from '../shared/activities.js';

/** For "casement check": the permissions and the release's artifacts, as a worker finds them. It changes nothing. */
export function checkWorker(): Promise<Result[]> {
  return activities("Checking this worker's permissions and artifacts").checkAsWorker();
}
