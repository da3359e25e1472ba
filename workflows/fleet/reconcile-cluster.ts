import { WorkflowExecutionAlreadyStartedError } from '@temporalio/common';
import { continueAsNew, setCurrentDetails, startChild } from '@temporalio/workflow';
import type { RunToStart } from '../../activities/fleet/reconcile.js';
import { HOST_WORKFLOWS, RECONCILER_MEMO } from '../../model/contract/names.js';
import type { AuditState } from '../../model/reconcile/audit.js';
import { activities } from '../common/activities.js';
import { isHistoryFull } from '../common/history.js';
import { Wakeups } from '../common/wakeups.js';

/**
 * Reconciles the fleet each time it is woken, and starts a run for each host that needs one. It keeps no state but the
 * times of its audits.
 */
export async function reconcileCluster(carried: { audited?: AuditState } = {}): Promise<never> {
  let { audited } = carried;
  const wakeups = new Wakeups();
  while (!isHistoryFull()) {
    const result = await activities('Reconcile the fleet', { retries: 'endless' }).reconcileFleet(audited);
    audited = result.audited;
    await Promise.all(result.starts.map(start));
    setCurrentDetails(result.summary);
    await wakeups.next(result.requeueMs);
  }
  return continueAsNew<typeof reconcileCluster>({ audited });
}

/** Starts a host's run as a child that outlives this workflow. A run that is already open is left alone. */
async function start({ host, name, action, workflowId, isAudit }: RunToStart): Promise<void> {
  try {
    await startChild(HOST_WORKFLOWS[action], {
      workflowId,
      args: [{ host }],
      memo: { [RECONCILER_MEMO]: true },
      staticSummary: `${isAudit ? 'audit' : action} ${name}`,
      parentClosePolicy: 'ABANDON',
      cancellationType: 'ABANDON',
    });
  } catch (error) {
    if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
  }
}
