import { Command, InvalidArgumentError } from 'commander';
import { displayName, requireHost } from '../../model/api/host.js';
import { CasementError } from '../../model/util/errors.js';
import { usageError } from '../common/input.js';
import { usingCluster, withCluster, withOutput, type ClusterFlags, type OutputFlags } from '../common/options.js';
import { printJson } from '../common/output.js';

const MAX_LINES = 5000;

type Flags = ClusterFlags & OutputFlags & { service?: string; lines: number };

function parseLineCount(text: string): number {
  if (/^[1-9][0-9]*$/.test(text) && Number(text) <= MAX_LINES) return Number(text);
  throw new InvalidArgumentError(`Give a whole number from 1 to ${MAX_LINES}.`);
}

export function logsCommand(): Command {
  const command = new Command('logs')
    .description("fetch the last lines of a host's service logs over SSH")
    .argument('<host>', 'a node name or an address')
    .option('--service <name>', 'show only this service, such as kubelet or daemon')
    .option('--lines <count>', 'how many lines of each log to show', parseLineCount, 50);
  return withOutput(withCluster(command)).action(async (text: string, flags: Flags) => {
    const { onHost } = await import('../../activities/host/connect.js');
    const logs = await usingCluster(flags, async (cluster) => {
      const host = requireHost(await cluster.hosts.list(), text);
      const all = await onHost(cluster, host, undefined, (windows) => windows.logs(flags.lines));
      const chosen = all.filter(({ service }) => service === (flags.service ?? service));
      if (chosen.length > 0) return chosen;
      if (all.length === 0)
        throw new CasementError('NotJoined', `Casement has put no service on ${displayName(host)} yet.`);
      throw usageError(`It has no such service. Name one of ${all.map(({ service }) => service).join(', ')}.`);
    });
    if (flags.output === 'json') printJson({ logs });
    else
      process.stdout.write(
        logs.map(({ service, path, lines }) => `==> ${service}: ${path}\n${[...lines, ''].join('\n')}`).join('\n'),
      );
  });
}
