import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { Command } from 'commander';
import type { Cluster } from '../../clients/cluster/cluster.js';
import { requireHost } from '../../model/api/host.js';
import { errorMessage } from '../../model/util/errors.js';
import { usageError } from '../common/input.js';
import {
  usingCluster,
  usingClusterAndTemporal,
  withTemporal,
  type ClusterAndTemporalFlags,
} from '../common/options.js';
import { readStatus } from './status/report.js';

const FOLDER = 'casement-support';

type Flags = ClusterAndTemporalFlags & { file?: string; allHosts?: boolean };

async function gather(cluster: Cluster, names: string[], flags: Flags) {
  const { SupportBundle } = await import('../diagnostics/support-bundle.js');
  const hosts = names.length > 0 ? await cluster.hosts.list() : [];
  const named = names.map((name) => requireHost(hosts, name).name);
  const bundle = new SupportBundle(cluster);
  await Promise.all([
    bundle.addState(),
    bundle.addJson('status.json', () => readStatus(cluster)),
    bundle.addHistories((work) => usingClusterAndTemporal(flags, work)),
    bundle.addHostLogs((host) => !!flags.allHosts || named.includes(host.name)),
    bundle.addWorkerLogs(),
  ]);
  return bundle;
}

async function pack(files: [string, string][], file: string): Promise<void> {
  const [{ create }, scratch] = await Promise.all([import('tar'), mkdtemp(join(tmpdir(), `${FOLDER}-`))]);
  try {
    for (const [name, content] of files) {
      const path = join(scratch, FOLDER, name);
      await mkdir(dirname(path), { recursive: true });
      await writeFile(path, content);
    }
    await writeFile(file, create({ cwd: scratch, gzip: true, portable: true }, [FOLDER]), { flag: 'wx', mode: 0o600 });
  } catch (error) {
    throw usageError(`Cannot write ${file}: ${errorMessage(error)}. Name another with --file.`);
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

export function supportBundleCommand(): Command {
  const command = new Command('support-bundle')
    .description('collect state, histories and logs in one archive, with secrets removed')
    .argument('[host...]', "include these hosts' logs, as well as those of stuck hosts")
    .option('--all-hosts', "include every host's logs")
    .option('--file <path>', 'the archive to write (default: casement-support-TIME.tar.gz)');
  return withTemporal(command).action(async (names: string[], flags: Flags) => {
    const file = flags.file ?? `${FOLDER}-${new Date().toISOString().replace(/[-:]|\.\d+/g, '')}.tar.gz`;
    const bundle = await usingCluster(flags, (cluster) => gather(cluster, names, flags));
    await pack(bundle.files(), file);
    for (const line of bundle.missing) process.stderr.write(`◎ Left out ${line}\n`);
    process.stdout.write(`${file}\n`);
  });
}
