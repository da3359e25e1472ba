import { YIELDED } from '../../model/contract/progress.js';
import { isUpgradeWithdrawn } from '../../model/rollout/withdrawal.js';
import { CasementError } from '../../model/util/errors.js';
import type { LockedHost } from '../locking/host-lock.js';
import type { Engine } from '../shared/engine.js';

/** Until its services stop, a node that is on its way to a target can still return to service as it is. */
export async function assertStillAdvancing({ cluster }: Engine, { step, host }: LockedHost, target: string) {
  if (target === host.status.target || !isUpgradeWithdrawn(step, host, target, await cluster.view('cached'))) return;
  throw new CasementError(YIELDED, 'The rollout has stopped, so the node returns to service unchanged');
}
