// How hosts and pools ask for a slot, and what they are told while they wait.

import { poolHolder, type PoolAction, type PoolRef } from './pools.js';
import type { ReasonAndMessage, Run, SlotNeed } from './progress.js';

interface Requester {
  workflowId: string;
  runId: string;
}

export interface HostSlotRequest extends Requester, Run, SlotNeed {
  kind: 'host';
  /** A hash of what the run knew when it asked. The mutex wakes the run when that is out of date. */
  stateHash: string;
  /** The run already knows that its node cannot be drained. */
  isBlocked?: boolean;
}

export interface PoolSlotRequest extends Requester, PoolRef {
  kind: 'pool';
  action: PoolAction;
}

export type SlotRequest = HostSlotRequest | PoolSlotRequest;

/** Returns the name under which the Lease of slots lists the host or the pool. */
export const slotHolderName = (request: SlotRequest) => (request.kind === 'pool' ? poolHolder(request) : request.host);

/** The answer to a request for a slot when the run must wait. */
export interface SlotWait {
  state: 'waiting';
  waitReason: ReasonAndMessage;
  /** Set when the node cannot be drained, and the run gives up on that after the drain's timeout. */
  drainTimeout?: { text: string; ms: number };
}
