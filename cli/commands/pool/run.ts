// The pool commands that start a workflow.

import { Command } from 'commander';
import type { PoolAction, PoolResult } from '../../../model/contract/pools.js';
import { readPoolFile } from '../../../model/pools/file.js';
import { parsePoolInput, poolFieldsOf } from '../../../model/pools/inputs.js';
import { readInput } from '../../shared/input.js';
import { usingCluster, usingEngine } from '../../shared/options.js';
import { argumentOf, DRAIN_FLAGS, withRun, type RunFlags } from '../../shared/run-options.js';
import type { PoolRequest } from '../../shared/start.js';
import { each, entriesOfFlags, wholeNumber, withDisks, withEntries, withPoolNamespace } from './options.js';
import type { EntryFlags, PoolFlags } from './options.js';

type Flags = RunFlags & PoolFlags & EntryFlags;

function inputOf(action: PoolAction, flags: Flags, subject: object): object {
  const input = argumentOf(poolFieldsOf(action), flags, {
    namespace: flags.poolNamespace,
    entries: entriesOfFlags(flags),
    machines: flags.machine,
    disks: flags.disk,
    ...subject,
  });
  parsePoolInput(action, input);
  return input;
}

function formatResult({ outcome, message, plan = [], warnings = [] }: PoolResult): string[] {
  const lines =
    outcome === 'planned' ? [...plan.map((step) => `► ${step}`), ...warnings.map((text) => `⚠ ${text}`)] : [];
  return [...lines, `✔ ${outcome === 'unchanged' ? `Nothing differs. ${message}` : message}`];
}

/** `prepare` runs once Temporal is known to answer, and its `undo` if the workflow does not start. */
async function run(flags: Flags, prepare: () => Promise<PoolRequest & { undo?: () => Promise<void> }>): Promise<void> {
  const [{ startOnPool }, { followAndPrint }] = await Promise.all([
    import('../../shared/start.js'),
    import('../../shared/follow.js'),
  ]);
  await usingEngine(flags, async (client, cluster) => {
    const request = await prepare();
    const started = await startOnPool(client, cluster.name, request).catch(async (error: unknown) => {
      await request.undo?.();
      throw error;
    });
    await followAndPrint(client, started, flags, formatResult);
  });
}

function withRunFlags(command: Command, action: PoolAction): Command {
  if (poolFieldsOf(action).includes('allowDowngrade'))
    command.option('--allow-downgrade', 'go to an older Kubernetes version');
  if (poolFieldsOf(action).includes('dryRun')) command.option('--dry-run', 'check the change and say what it would do');
  command.option('--timeout <duration>', 'halt when a machine takes longer than this to go or to come (default: 30m)');
  // Cluster API waits for a machine's volumes itself.
  for (const flag of DRAIN_FLAGS.filter(([name]) => !name.startsWith('--volume'))) command.option(...flag);
  command
    .option('--ignore-pause', 'go ahead although the pool or the fleet is paused')
    .option('--ignore-window', "go ahead outside the fleet's maintenance windows")
    .option('--ignore-unhealthy', 'take a machine out although others of the pool are down');
  return withRun(withPoolNamespace(command));
}

function namedCommand(action: Exclude<PoolAction, 'apply'>, description: string, own = (command: Command) => command) {
  const command = own(new Command(action).description(description).argument('<pool>', "the MachineDeployment's name"));
  return withRunFlags(command, action).action((pool: string, flags: Flags) => {
    const input = inputOf(action, flags, { pool });
    const ref = { pool, namespace: parsePoolInput(action, input).namespace };
    return run(flags, () => Promise.resolve({ action, ref, input }));
  });
}

function applyCommand(): Command {
  const command = new Command('apply')
    .description('create a pool from a file, or scale and upgrade it to match')
    .argument('<file>', "the pool's four objects; - is standard input");
  return withRunFlags(command, 'apply').action(async (file: string, flags: Flags) => {
    const options = inputOf('apply', flags, { secret: 'file' });
    const bytes = await readInput(file);
    const { ref } = readPoolFile(bytes, flags.poolNamespace);
    const { discardFile, stageFile } = await import('../../../clients/pools/files.js');
    await run(flags, async () => {
      const staged = await usingCluster(flags, (cluster) => stageFile(cluster, bytes));
      const undo = () => usingCluster(flags, (cluster) => discardFile(cluster, staged));
      return { action: 'apply', ref, input: { ...options, ...staged }, undo };
    });
  });
}

export function poolRunCommands(): Command[] {
  return [
    applyCommand(),
    namedCommand('scale', 'add machines, or remove them one at a time', (command) =>
      withEntries(command.option('--replicas <number>', 'how many machines it should have', wholeNumber)).option(
        '--machine <name>',
        'a machine or node to remove; repeat it for each',
        each(String),
      ),
    ),
    namedCommand('upgrade', 'replace its machines one at a time', (command) =>
      withDisks(command.option('--image <name>', 'the new image').option('--flavor <name>', 'the new flavor'))
        .option('--kubernetes-version <version>', 'the new version, which the image must have')
        .option('--template <name>', 'a machine template that exists, for any provider')
        .option('--bootstrap-template <name>', 'a bootstrap template that exists'),
    ),
    namedCommand('rollback', 'stop any run, and go back to the templates and version before the last upgrade'),
    namedCommand('resume', 'end a pause, and go on after a halt or a cancellation'),
  ];
}
