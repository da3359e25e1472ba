import { CasementError } from '../model/errors.js';
import { isCalledOff } from '../model/gates.js';
import { YIELDED } from '../model/progress.js';
import type { Engine } from './engine.js';
import type { Claimed } from './wrap.js';

/** Until its services stop, a node that is on its way to a target can still return to service as it is. */
export async function assertStillAdvancing({ cluster }: Engine, { step, host }: Claimed, target: string) {
  if (target === host.status.target || !isCalledOff(step, host, target, await cluster.view('recent'))) return;
  throw new CasementError(YIELDED, 'The rollout has stopped, so the node returns to service unchanged');
}
