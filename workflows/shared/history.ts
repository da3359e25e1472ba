import { workflowInfo } from '@temporalio/workflow';

const MAX_EVENTS = 4000;
const MAX_BYTES = 2 ** 21;

/** Tells a long workflow to continue as new, which keeps its replay quick. Size counts too, for a large fleet. */
export function isHistoryFull(): boolean {
  const { historyLength, historySize } = workflowInfo();
  return historyLength >= MAX_EVENTS || historySize >= MAX_BYTES;
}
