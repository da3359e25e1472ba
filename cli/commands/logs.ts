import { Command } from 'commander';
import { displayName, requireHost } from '../../model/api/host.js';
import { CasementError } from '../../model/util/errors.js';
import { usageError } from '../common/input.js';
import { numberBetween, usingCluster, withCluster, withOutput, type ClusterFlags } from '../common/options.js';
import { printReport } from '../common/output.js';

const MAX_LINES = 5000;

type Flags = ClusterFlags & { output?: string; service?: string; lines: number };

export function logsCommand(): Command {
  const command = new Command('logs')
    .description("fetch the last lines of a host's service logs over SSH")
    .argument('<host>', 'a node name or an address')
    .option('--service <name>', 'show only this service, such as kubelet or daemon')
    .option('--lines <count>', 'how many lines of each log to show', numberBetween(1, MAX_LINES), 50);
  return withOutput(withCluster(command)).action(async (text: string, flags: Flags) => {
    const { onHost } = await import('../../activities/host/connect.js');
    const logs = await usingCluster(flags, async (cluster) => {
      const host = requireHost(await cluster.hosts.list(), text);
      const all = await onHost(cluster, host, undefined, (windows) => windows.logs(flags.lines));
      const chosen = all.filter(({ service }) => service === (flags.service ?? service));
      if (chosen.length > 0) return chosen;
      const name = displayName(host);
      const noServices = `Casement has put no service on ${name} yet. Run "casement provision ${name}" first.`;
      if (all.length === 0) throw new CasementError('NotJoined', noServices);
      throw usageError(`${name} has no such service. Name one of ${all.map(({ service }) => service).join(', ')}.`);
    });
    const sections = logs.map(({ service, path, lines }) => [`==> ${service}: ${path}`, ...lines].join('\n'));
    printReport(flags, { logs }, [sections.join('\n\n')]);
  });
}
