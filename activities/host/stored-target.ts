// A workflow only names a target. Its content is read from the host, where staging put it from the cluster's objects,
// so access to Temporal does not let anyone choose what runs on a host.

import type { ServingHost } from '../../clients/windows/host.js';
import { displayName, type HostRecord } from '../../model/api/host.js';
import type { StoredTargets } from '../../model/desired-state/observation.js';
import type { Target, TargetSummary } from '../../model/desired-state/resources.js';
import { CasementError } from '../../model/util/errors.js';

type Named = Pick<TargetSummary, 'fingerprint'>;

export function findStoredTarget(
  { staged, committed, previous }: StoredTargets,
  named: Named,
  host: HostRecord,
): Target {
  const target = [staged, committed, previous].find((one) => one?.fingerprint === named.fingerprint);
  if (target) return target;
  const message = `${displayName(host)} has not staged the desired state that this run names. The next run stages it.`;
  throw new CasementError('NotStaged', message);
}

export async function readStoredTarget(windows: ServingHost, named: Named, host: HostRecord): Promise<Target> {
  return findStoredTarget(await windows.targets(), named, host);
}
