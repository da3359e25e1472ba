// One run at a time may change a host or a pool. A host's lock is a Lease, and a pool's is a field of its record.

import type { RunId, RunState } from '../../clients/temporal/runs.js';
import { HEARTBEAT_TIMEOUT_MS } from '../../model/contract/names.js';
import { CasementError } from '../../model/util/errors.js';
import { currentRun, cancellableSleep } from '../common/activity.js';

/** A holder that will never release its lock, and what has become of it. */
interface FormerHolder {
  runId: string;
  state: RunState;
}

interface Lock<Holder extends Required<RunId>> {
  holder: () => Promise<Holder | undefined>;
  /** Takes the lock if it is free or still has the former holder, and returns whoever holds it afterwards. */
  take: (former?: FormerHolder) => Promise<Holder>;
  holderState: (holder: Holder) => Promise<RunState>;
  /** Decides what to do about an open run that holds the lock. */
  onBusy: (holder: Holder) => Promise<'retry' | 'stop'>;
  retryMs: number;
}

export const isCurrentRun = (holder: RunId | undefined) => holder?.runId === currentRun().runId;

export function assertLockHeld(holder: RunId | undefined, subject: string): void {
  if (isCurrentRun(holder)) return;
  throw new CasementError('ClaimLost', `This run no longer has the lock on ${subject}. Start a new one.`);
}

/**
 * Takes the lock for the current run, also from a run that has ended without releasing it.
 * Returns the workflow that still holds it if `onBusy` says to stop, and otherwise nothing.
 */
export async function acquireLock<Holder extends Required<RunId>>(lock: Lock<Holder>): Promise<string | undefined> {
  let former: FormerHolder | undefined;
  for (;;) {
    const holder = await lock.take(former);
    if (isCurrentRun(holder)) return undefined;

    const { workflowId, runId } = holder;
    const state = await lock.holderState(holder);
    if (state === 'continued' && workflowId === currentRun().workflowId) {
      // The current run is the holder's continuation.
      former = { runId, state };
    } else if (state === 'open' || state === 'continued') {
      if ((await lock.onBusy(holder)) === 'stop') return workflowId;
      await cancellableSleep(lock.retryMs);
    } else if ((await lock.holder())?.runId === runId) {
      // The activity of a terminated run goes on until its next heartbeat is refused.
      await cancellableSleep(HEARTBEAT_TIMEOUT_MS);
      former = { runId, state };
    }
  }
}
