import { workflowInfo } from '@temporalio/workflow';

const MAX_EVENTS = 4000;
const MAX_BYTES = 2 ** 21;

/** Reports whether a workflow should continue as new, to keep its replay quick. Size counts too, for a large fleet. */
export function isHistoryFull(): boolean {
  const { historyLength, historySize } = workflowInfo();
  return historyLength >= MAX_EVENTS || historySize >= MAX_BYTES;
}
