import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { Command } from 'commander';
import { errorMessage } from '../../model/util/errors.js';
import { usageError } from '../common/input.js';
import { usingCluster, withTemporal } from '../common/options.js';
import { print, say } from '../common/output.js';
import type { BundleFlags } from '../diagnostics/support-bundle.js';

const FOLDER = 'casement-support';

async function pack(files: Map<string, string>, file: string): Promise<void> {
  const { create } = await import('tar');
  const scratch = await mkdtemp(join(tmpdir(), `${FOLDER}-`));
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
  return withTemporal(command).action(async (names: string[], flags: BundleFlags & { file?: string }) => {
    const file = flags.file ?? `${FOLDER}-${new Date().toISOString().replace(/[-:]|\.\d+/g, '')}.tar.gz`;
    const { collectBundle } = await import('../diagnostics/support-bundle.js');
    const { files, missing } = await usingCluster(flags, (cluster) => collectBundle(cluster, names, flags));
    await pack(files, file);
    for (const line of missing) say(`◎ Left out ${line}`);
    print([file]);
  });
}
