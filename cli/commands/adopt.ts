import { Command } from 'commander';
import type { Adoption } from '../diagnostics/adoptable-nodes.js';
import {
  usingCluster,
  usingClusterAndTemporal,
  withOutput,
  withTemporal,
  type ClusterAndTemporalFlags,
  type OutputFlags,
} from '../common/options.js';
import { printJson } from '../common/output.js';

/** Adopts the adoptable nodes, one after another. */
async function adoptAll(findings: Adoption[], flags: ClusterAndTemporalFlags): Promise<Adoption[]> {
  const [{ notAdopted }, { startOnHost }, { follow }] = await Promise.all([
    import('../diagnostics/adoptable-nodes.js'),
    import('../common/start.js'),
    import('../common/follow.js'),
  ]);
  return usingClusterAndTemporal(flags, async (client, cluster) => {
    const adopt = async (finding: Adoption): Promise<Adoption> => {
      try {
        const started = await startOnHost(client, cluster.name, 'adopt', { host: finding.address ?? '' });
        return { ...finding, outcome: 'adopted', message: (await follow(client, started)).message };
      } catch (error) {
        return notAdopted(finding.node, error);
      }
    };
    const results: Adoption[] = [];
    for (const one of findings) results.push(one.outcome === 'adoptable' ? await adopt(one) : one);
    return results;
  });
}

export function adoptCommand(): Command {
  const command = new Command('adopt')
    .description('take over the nodes that WMCO built, with no drain, and pause the rollout')
    .argument('[host]', 'adopt only this host')
    .option('--dry-run', 'log in to each host and print what would happen, without changing anything');
  return withOutput(withTemporal(command)).action(
    async (host: string | undefined, flags: ClusterAndTemporalFlags & OutputFlags & { dryRun?: boolean }) => {
      const { findAdoptableNodes: surveyWmcoNodes } = await import('../diagnostics/adoptable-nodes.js');
      const { findings, problems } = await usingCluster(flags, (cluster) => surveyWmcoNodes(cluster, host));
      const shouldAdopt =
        !flags.dryRun && problems.length === 0 && findings.some(({ outcome }) => outcome === 'adoptable');
      const nodes = shouldAdopt ? await adoptAll(findings, flags) : findings;
      const lines = [
        ...nodes.map(({ node, outcome, message }) => `${outcome === 'failed' ? '✗' : '✔'} ${node}: ${message}`),
        ...problems.map(({ message }) => `✗ ${message}`),
        ...(shouldAdopt
          ? [
              'The rollout is paused. "casement plan" shows what still differs, and "casement rollout resume" brings it.',
            ]
          : []),
      ];
      if (flags.output === 'json') printJson({ nodes, problems });
      else process.stdout.write(`${lines.join('\n') || 'No node is left that WMCO built.'}\n`);
      if (problems.length > 0 || nodes.some(({ outcome }) => outcome === 'failed')) process.exitCode = 1;
    },
  );
}
