// The wrapper of every activity that may change a host.

import type { HostRecord, HostStatus } from '../../model/api/host.js';
import { HOST_WORKFLOWS } from '../../model/contract/names.js';
import type { Run, Step } from '../../model/contract/progress.js';
import { recordOnNode } from '../../model/kubernetes/node.js';
import { keepsStatus, statusOfStep } from '../../model/status/run-status.js';
import { CasementError, hasReason } from '../../model/util/errors.js';
import { activity, attempt, cancellation, currentRun } from '../shared/activity.js';
import type { Engine } from '../shared/engine.js';

export function workflowOf({ action }: Run): HostStatus['workflow'] {
  const { workflowId: id, runId } = currentRun();
  return { id, runId, type: HOST_WORKFLOWS[action] };
}

export interface LockedHost {
  step: Step;
  host: HostRecord;
}

/** A record that was deleted comes back from its Node in a moment, and the run then goes on. */
async function assertNotBeingRebuilt({ nodes }: Engine['cluster'], name: string): Promise<void> {
  if (!(await nodes.list()).some((node) => recordOnNode(node)?.name === name)) return;
  throw new CasementError('UnknownHost', `WindowsHost ${name} has been deleted, and is not rebuilt yet.`, {
    retryable: true,
  });
}

/** An activity that may change its host: it first checks the run's lock, and shows its step in the host's status. */
export function withHostLock<Args extends unknown[], Result>(
  { cluster }: Engine,
  work: (locked: LockedHost, ...args: Args) => Promise<Result>,
) {
  return activity(async (step: Step, ...args: Args) => {
    if ((await cluster.locks.holder(step.host))?.runId !== currentRun().runId) {
      throw new CasementError('ClaimLost', `This run no longer has the lock on ${step.host}. Start a new one.`);
    }
    const isRetry = attempt() > 1;
    // Each time, since a record that was deleted is rebuilt without it.
    const workflow = workflowOf(step);
    try {
      const host = await cluster.hosts.updateStatus(step.host, ({ status }) => ({
        ...statusOfStep(step, status),
        ...(isRetry && { message: status.message }),
        workflow,
      }));
      // Its spec comes back before its status. A join would mend a record that stayed so.
      const isHalfRebuilt = host.spec.id && !host.status.nodeName && step.action !== 'provision';
      if (isHalfRebuilt) await assertNotBeingRebuilt(cluster, step.host);
      return await work({ step, host }, ...args);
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
