import { Command } from 'commander';
import { count } from '../../model/util/text.js';
import type { Preview } from '../diagnostics/preview.js';
import { usingCluster, withCluster, withOutput, type ClusterFlags, type OutputFlags } from '../common/options.js';
import { printJson } from '../common/output.js';

const COSTS = { live: 'no workload notices', drain: 'needs a drain', reboot: 'needs a reboot' };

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
  return withOutput(withCluster(command)).action(
    async (host: string | undefined, flags: ClusterFlags & OutputFlags) => {
      const { previewFleet } = await import('../diagnostics/preview.js');
      const plan = await usingCluster(flags, (cluster) => previewFleet(cluster, host));
      const lines = [
        ...plan.hosts.flatMap(formatPreview),
        ...plan.problems.map(({ message }) => `✗ ${message}`),
        ...plan.warnings.map(({ message }) => `⚠ ${message}`),
      ];
      if (flags.output === 'json') printJson(plan);
      else process.stdout.write(`${lines.join('\n') || 'No hosts yet.'}\n`);
      const settled =
        plan.problems.length === 0 && plan.hosts.every(({ action, error }) => action === 'none' && !error);
      if (!settled) process.exitCode = 1;
    },
  );
}
