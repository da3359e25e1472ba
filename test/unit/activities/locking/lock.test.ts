import assert from 'node:assert/strict';
import { asyncLocalStorage, type Context } from '@temporalio/activity';
import { acquireLock } from '../../../../activities/locking/lock.js';
import type { RunState } from '../../../../clients/temporal/runs.js';

const self = { workflowId: 'upgrade', runId: 'this-run' };
type Holder = typeof self;

/** Tries to take a lock whose holder is in this state. `onBusy` may free it. */
async function tryLock(first: Holder, state: RunState, onBusy: (free: () => void) => 'retry' | 'stop') {
  let holder: Holder | undefined = first;
  const context = { info: { workflowExecution: self }, cancellationSignal: new AbortController().signal };
  const heldBy = await asyncLocalStorage.run(context as unknown as Context, () =>
    acquireLock<Holder>({
      holder: () => Promise.resolve(holder),
      take: (former) => Promise.resolve((holder = !holder || holder.runId === former?.runId ? self : holder)),
      holderState: () => Promise.resolve(state),
      onBusy: () => Promise.resolve(onBusy(() => (holder = undefined))),
      retryMs: 1,
    }),
  );
  return { heldBy, holder: holder.runId };
}

describe('the lock on a host or a pool', () => {
  const other = { workflowId: 'reboot', runId: 'other-run' };
  const taken = { heldBy: undefined, holder: 'this-run' };

  it('stays with an open run, and names its workflow', async () => {
    assert.deepEqual(await tryLock(other, 'open', () => 'stop'), { heldBy: 'reboot', holder: 'other-run' });
  });

  it('is taken once the open run releases it', async () => {
    const release = (free: () => void) => {
      free();
      return 'retry' as const;
    };
    assert.deepEqual(await tryLock(other, 'open', release), taken);
  });

  it('passes to the run that continues its holder, and to no other', async () => {
    assert.deepEqual(await tryLock({ ...self, runId: 'earlier-run' }, 'continued', () => 'stop'), taken);
    assert.deepEqual(await tryLock(other, 'continued', () => 'stop'), { heldBy: 'reboot', holder: 'other-run' });
  });
});
