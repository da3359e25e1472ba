import { Command } from 'commander';
import { stringify } from 'yaml';
import { DEFAULT_POOL_NAMESPACE } from '../../../model/contract/pools.js';
import { withPrefix } from '../../../model/pools/cluster-api/objects.js';
import { checkPoolObjects } from '../../../model/pools/file/read.js';
import { DEFAULT_PROVIDER } from '../../../model/pools/providers/index.js';
import type { StarterOptions } from '../../../model/pools/providers/provider.js';
import { usageError } from '../../common/input.js';
import { warn } from '../../common/output.js';
import { entriesFromFlags, wholeNumber, withDiskFlags, withEntryFlags, withPoolNamespace } from './options.js';
import type { PoolFlags } from './options.js';

type InitFlags = Omit<StarterOptions, 'replicas'> & PoolFlags & { replicas?: number };

export function poolInitCommand(): Command {
  const command = new Command('init')
    .description(`write a pool file for ${DEFAULT_PROVIDER.title} to stdout, without connecting to a cluster`)
    .argument('<pool>', 'the name of all four objects')
    .requiredOption('--cluster-name <name>', "the name of Cluster API's Cluster object")
    .requiredOption('--kubernetes-version <version>', 'the Kubernetes version, such as v1.34.3')
    .requiredOption('--image <name>', 'a machine image that has that version')
    .requiredOption('--flavor <name>', "the flavor, as the provider's API names it")
    .option('--zone <name>', 'the availability zone (default: the first)')
    .option('--replicas <number>', 'the number of machines (default: one for each entry)', wholeNumber);
  return withPoolNamespace(withDiskFlags(withEntryFlags(command))).action((name: string, flags: InitFlags) => {
    const entries = entriesFromFlags(flags);
    if (!entries) throw usageError('Give --entry HOST=ADDRESS for each machine, and --subnet NAME.');
    const objects = DEFAULT_PROVIDER.starterFile({
      ...flags,
      name,
      entries,
      disks: flags.disk,
      replicas: flags.replicas ?? entries.length,
      namespace: flags.poolNamespace ?? DEFAULT_POOL_NAMESPACE,
      kubernetesVersion: withPrefix(flags.kubernetesVersion),
    });
    const { problems, warnings } = checkPoolObjects(objects);
    const errors = problems.map(({ message }) => `\n- ${message}`).join('');
    if (errors) throw usageError(`These flags do not make a valid pool. Correct the following:${errors}`);
    for (const { message } of warnings) warn(message);
    // Write YAML 1.1, which kubectl reads, so that a string such as 0644 is quoted.
    const documents = objects.map((object) =>
      stringify(object, { version: '1.1', aliasDuplicateObjects: false, lineWidth: 0 }),
    );
    process.stdout.write(documents.join('---\n'));
  });
}
