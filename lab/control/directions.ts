import { TASK_QUEUE } from '../names.js';
import { labPaths } from '../paths.js';
import { shellWord, type LabInfo } from './folder.js';

/** How a person finds their way into a running lab. */
export function directions(dir: string, { uiUrl, hosts }: LabInfo): string {
  const [first] = hosts;
  const input = JSON.stringify({ host: first?.nodeName ?? 'NODE' });
  const form = new URLSearchParams({ workflowId: 'my-drain', taskQueue: TASK_QUEUE, workflowType: 'drainNode' });
  return [
    `  Temporal UI    ${uiUrl}`,
    `  Drain a node   ${uiUrl}/namespaces/default/workflows/start-workflow?${form.toString()}`,
    `                 with the input ${input}`,
    `  kubectl        . ${shellWord(labPaths(dir).env)} && kubectl get nodes`,
    `  Logs           ${labPaths(dir).logs}`,
    ...hosts.map(({ nodeName, username, address, port }) => `  ${nodeName.padEnd(14)} ${username}@${address}:${port}`),
  ].join('\n');
}
