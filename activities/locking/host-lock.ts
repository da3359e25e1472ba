// A host's lock: how a run takes it, and the wrapper of every activity that may change the host.

import type { HostLockHolder } from '../../clients/cluster/locks.js';
import type { ServingHost } from '../../clients/windows/host.js';
import type { HostRecord, HostStatus } from '../../model/api/host.js';
import { HOST_WORKFLOWS } from '../../model/contract/names.js';
import { OPERATIONS, runPriority } from '../../model/contract/operations.js';
import { pollMs, sliceMs } from '../../model/contract/pacing.js';
import type { Run, Step } from '../../model/contract/progress.js';
import { yieldSignal } from '../../model/contract/signals.js';
import { recordOnNode } from '../../model/kubernetes/node.js';
import { keepsStatus, statusOfStep } from '../../model/status/run-status.js';
import { CasementError, hasReason } from '../../model/util/errors.js';
import { activity, cancellation, currentRun, isRetry, type Engine } from '../common/activity.js';
import { onHost } from '../host/connect.js';
import { acquireLock, assertLockHeld } from './lock.js';

const RETRY_MS = 200;

export function currentWorkflow({ action }: Run): HostStatus['workflow'] {
  const { workflowId: id, runId } = currentRun();
  return { id, runId, type: HOST_WORKFLOWS[action] };
}

/**
 * Takes the host's lock, and asks a holder of lower priority to yield it.
 * If the lock is still busy after a while, it returns the workflow that holds it.
 */
export function acquireHostLock({ cluster: { locks }, runs }: Engine, run: Run, waitedMs: number) {
  const self = { ...currentRun(), rank: runPriority(run) };
  const deadline = Date.now() + sliceMs(waitedMs);
  let askedToYield: string | undefined;
  return acquireLock<HostLockHolder>({
    holder: () => locks.holder(run.host),
    take: (former) => locks.take(run.host, self, former?.runId),
    // A host's run never inherits the lock. One that is started again waits like any other.
    holderState: async (holder) => ((await runs.isOpen(holder)) ? 'open' : 'closed'),
    onBusy: async (holder) => {
      if (holder.rank < self.rank && askedToYield !== holder.runId) await runs.signal(holder, yieldSignal);
      askedToYield = holder.runId;
      return Date.now() < deadline ? 'retry' : 'stop';
    },
    retryMs: pollMs(waitedMs, RETRY_MS),
  });
}

/** What an activity gets once it is known that its run holds the host's lock. */
export interface LockedHost extends Engine {
  step: Step;
  host: HostRecord;
  /** Opens a connection for the work. It cannot stop a service of the node; `onDrainedHost` is for that. */
  connect: <T>(work: (windows: ServingHost) => Promise<T>) => Promise<T>;
}

/** Throws a retryable error while a deleted WindowsHost is about to be rebuilt from its Node. */
async function assertNotBeingRebuilt({ nodes }: Engine['cluster'], name: string): Promise<void> {
  if (!(await nodes.list()).some((node) => recordOnNode(node)?.name === name)) return;
  const message = `WindowsHost ${name} has been deleted, and is not rebuilt yet.`;
  throw new CasementError('UnknownHost', message, { retryable: true });
}

/** Defines an activity that may change its host. It checks the lock, and shows its step in the host's status. */
export function withHostLock<Args extends unknown[], Result>(
  engine: Engine,
  work: (locked: LockedHost, ...args: Args) => Promise<Result>,
) {
  const { cluster } = engine;
  return activity(async (step: Step, ...args: Args) => {
    assertLockHeld(await cluster.locks.holder(step.host), step.host);
    const keepsMessage = isRetry();
    // This is written at every step, because a WindowsHost that was deleted is rebuilt without it.
    const workflow = currentWorkflow(step);
    try {
      const host = await cluster.hosts.updateStatus(step.host, ({ status }) => ({
        ...statusOfStep(step, status),
        ...(keepsMessage && { message: status.message }),
        workflow,
      }));
      // A rebuilt WindowsHost gets its spec before its status. A join is let through, because it repairs the status.
      const isHalfRebuilt = host.spec.id && !host.status.nodeName && !OPERATIONS[step.action].joins;
      if (isHalfRebuilt) await assertNotBeingRebuilt(cluster, step.host);
      const connect: LockedHost['connect'] = (use) => onHost(cluster, host, cancellation(), use);
      return await work({ ...engine, step, host, connect }, ...args);
    } catch (error) {
      if (hasReason(error, 'UnknownHost')) await assertNotBeingRebuilt(cluster, step.host);
      if (error instanceof CasementError && error.retryable && !cancellation().aborted) {
        const retrying = { message: `${step.message}: trying again after "${error.message}"` };
        await cluster.hosts
          .updateStatus(step.host, ({ status }) => (keepsStatus(step, status) ? {} : retrying))
          .catch(() => undefined);
      }
      throw error;
    }
  });
}
