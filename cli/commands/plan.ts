import { Command } from 'commander';
import { count } from '../../model/util/text.js';
import type { Preview } from '../diagnostics/preview.js';
import { usingCluster, withCluster, withOutput, type ClusterFlags, type OutputFlags } from '../common/options.js';
import { printReport } from '../common/output.js';

type Flags = ClusterFlags & OutputFlags;

const COSTS = { live: 'does not disturb workloads', drain: 'needs a drain', reboot: 'needs a reboot' };

function formatPreview({ host, action, cost, changes, error }: Preview): string[] {
  if (error) return [`✗ ${host}: ${error.message}`];
  if (action === 'none') return [`✔ ${host}: nothing to change`];
  const headline = `► ${host}: ${action}, ${count(changes.length, 'change')}${cost ? `; ${COSTS[cost]}` : ''}`;
  return [headline, ...changes.map((change) => `    ${change.cost.padEnd(6)}  ${change.summary}`)];
}

export function planCommand(): Command {
  const command = new Command('plan')
    .description('inspect hosts over SSH, and show what would change; exit with 1 if anything would')
    .argument('[host]', 'inspect only this host');
  return withOutput(withCluster(command)).action(async (host: string | undefined, flags: Flags) => {
    const { previewFleet } = await import('../diagnostics/preview.js');
    const plan = await usingCluster(flags, (cluster) => previewFleet(cluster, host));
    const lines = [
      ...plan.hosts.flatMap(formatPreview),
      ...plan.problems.map(({ message }) => `✗ ${message}`),
      ...plan.warnings.map(({ message }) => `⚠ ${message}`),
    ];
    printReport(flags, plan, lines.length > 0 ? lines : ['No hosts yet.']);
    const isSettled = plan.hosts.every(({ action, error }) => action === 'none' && !error);
    if (!isSettled || plan.problems.length > 0) process.exitCode = 1;
  });
}
