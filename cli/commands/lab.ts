import path from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import { toReason } from '../../model/contract/reasons/index.js';
import { CasementError } from '../../model/util/errors.js';
import { say } from '../shared/output.js';

const MOST_HOSTS = 200;
const DISTRIBUTIONS = ['kubernetes', 'openshift'];
const PLATFORMS = ['none', 'aws', 'azure', 'gcp', 'vsphere', 'nutanix'];
const POOL_API_VERSIONS = ['v1beta1', 'v1beta2'] as const;
const INTERRUPTED_EXIT_CODE = 130;
const ENDING_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

const dirOption = () => new Option('--dir <folder>', "the lab's folder").default('.lab');

export function labCommand(): Command {
  const lab = new Command('lab').description('Run a local cluster with simulated Windows hosts');
  lab
    .command('up')
    .description('Start a lab and leave it running')
    .addOption(dirOption())
    .option('--hosts <count>', 'how many Windows hosts to simulate', hostCount, 3)
    .addOption(
      new Option('--distribution <name>', 'what the cluster seems to be').choices(DISTRIBUTIONS).default('kubernetes'),
    )
    .addOption(new Option('--platform <name>', 'where the hosts seem to run').choices(PLATFORMS).default('none'))
    .option('--pools', 'add Cluster API and Huawei Cloud Stack')
    .addOption(
      new Option('--pools-api-version <version>', "Cluster API's version (default: v1beta1)")
        .choices(POOL_API_VERSIONS)
        .implies({ pools: true }),
    )
    .addOption(
      new Option('--pools-separate-management', "keep the pools' objects in a second cluster").implies({ pools: true }),
    )
    .option('--no-engine', 'leave starting `casement worker` to you')
    .option('--temporal-on-disk', "keep Temporal's history in a file, so that it can be restarted", false)
    .action(translating(up));
  lab.command('down').description('Stop a lab').addOption(dirOption()).action(translating(down));
  lab
    .command('fault')
    .description('Do something to a simulated host or a server')
    .argument('<host>', 'a node name or an address; or temporal or api-server')
    .argument(
      '<fault>',
      'power-off, power-on, reboot, stop-service NAME, new-host-key, cut-ssh, fill-disk, free-disk, limit-uploads KB_PER_SECOND, ' +
        'restart-again TIMES or swap-address HOST; for a server, restart; for temporal also replace',
    )
    .argument('[argument]', 'for the faults that take one')
    .addOption(dirOption())
    .action(translating(fault));
  lab
    .command('demo')
    .description('Watch three hosts join and upgrade, and one leave')
    .option('--dir <folder>', "the lab's folder (default: a temporary one)")
    .option('--once', 'exit when the story ends, with 0 only if it all held', false)
    .action(translating(demo));
  return lab;
}

type UpFlags = Omit<Parameters<typeof import('../../lab/control/detached.js').labUp>[0], 'pools'> & {
  pools?: true;
  poolsApiVersion?: (typeof POOL_API_VERSIONS)[number];
  poolsSeparateManagement?: true;
};

async function up({
  pools,
  poolsApiVersion: apiVersion,
  poolsSeparateManagement: separateManagement,
  ...options
}: UpFlags): Promise<void> {
  const [{ labUp }, { directions }] = await Promise.all([
    import('../../lab/control/detached.js'),
    import('../../lab/control/directions.js'),
  ]);
  const dir = path.resolve(options.dir);
  say(`► Starting a lab in ${dir}`);
  const info = await labUp({ ...options, dir, pools: pools && { apiVersion, separateManagement } });
  say(`✔ The lab is up until casement lab down\n\n${directions(dir, info)}`);
  if (!info.pools) return;
  say(`  Pools          Cluster lab in cpaas-system, whose control plane is at ${info.pools.controlPlaneVersion}`);
  if (separateManagement) say(`                 in the cluster of ${info.pools.kubeconfig}`);
}

async function down({ dir }: { dir: string }): Promise<void> {
  const { labDown } = await import('../../lab/control/detached.js');
  say((await labDown(dir)) ? `✔ The lab in ${dir} has stopped` : `✔ No lab is running in ${dir}`);
}

async function fault(host: string, name: string, argument: string | undefined, { dir }: { dir: string }) {
  const { labFault } = await import('../../lab/control/detached.js');
  await labFault(dir, { host, fault: name, argument });
  say(`✔ ${host}: ${[name, argument].filter(Boolean).join(' ')}`);
}

async function demo({ dir, once }: { dir?: string; once: boolean }): Promise<void> {
  const interruption = new AbortController();
  const interrupt = () => interruption.abort();
  // Not `once`: npm passes Ctrl-C on a second time, which must not cut the clean-up short.
  for (const signal of ENDING_SIGNALS) process.on(signal, interrupt);
  try {
    const { runDemo } = await import('../../lab/demo/demo.js');
    const outcome = await runDemo({ dir, once, say, signal: interruption.signal });
    if (outcome === 'interrupted') process.exitCode = INTERRUPTED_EXIT_CODE;
  } finally {
    for (const signal of ENDING_SIGNALS) process.off(signal, interrupt);
  }
}

function hostCount(text: string): number {
  if (/^[0-9]+$/.test(text) && Number(text) <= MOST_HOSTS) return Number(text);
  throw new InvalidArgumentError(`Give a whole number from 0 to ${MOST_HOSTS}.`);
}

/** The lab shares no code with the product, so it has an error class of its own. */
function translating<Args extends unknown[]>(action: (...args: Args) => Promise<void>) {
  return async (...args: Args) => {
    try {
      await action(...args);
    } catch (cause) {
      const { LabError } = await import('../../lab/errors.js');
      throw cause instanceof LabError ? new CasementError(toReason(cause.reason), cause.message, { cause }) : cause;
    }
  };
}
