import { isAbsolute } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Command } from 'commander';
import { readPayload } from '../../../clients/artifacts/payload.js';
import { chooseVersions, nameByContents } from '../../../model/release/versions.js';
import { usageError } from '../../common/input.js';
import { warn } from '../../common/output.js';
import { folderUrl, publicUrl, releaseWriter, reportPinned, type ReleaseFlags } from './common.js';

const VERSION_FLAGS = ['kubernetes', 'containerd'] as const;
const PROGRAMS = { kubernetes: 'kubelet.exe', containerd: 'containerd.exe' };

type Versions = Partial<typeof PROGRAMS>;

export function releaseImportCommand(): Command {
  return new Command('import')
    .description("write a WindowsRelease from WMCO's payload folder")
    .argument('<dir>', "the payload folder, or the root of WMCO's unpacked image")
    .option('--url <base>', 'the URL or absolute path at which workers find <dir> (default: its path here)')
    .option('--kubernetes <version>', 'version of the kubelet (default: read from kubelet.exe)')
    .option('--containerd <version>', 'version of containerd (default: read from containerd.exe)')
    .option('--name <name>', "name of the release (default: made from the kubelet's version and the contents)")
    .option('-o, --output <format>', 'the format: yaml or json', 'yaml')
    .action(importPayload);
}

async function importPayload(dir: string, flags: ReleaseFlags & Versions & { url?: string }): Promise<void> {
  const write = releaseWriter(flags);
  const here = await folderUrl(dir, `"${dir}" is not a folder. Copy /payload out of WMCO's image, and give the copy.`);
  const base = flags.url === undefined ? here : baseUrl(flags.url);
  const { artifacts, versions, unverified } = await readPayload(dir, base);
  const spec = { ...payloadVersions(versions, flags), artifacts };

  artifacts.forEach(reportPinned);
  warnOfOverrides(versions, flags);
  if (unverified.length > 0) {
    const files = unverified.length === artifacts.length ? 'its files' : unverified.join(', ');
    warn(`The payload has no checksum for ${files}. The release pins what is there now.`);
  }
  write(spec, nameByContents(`wmco-${spec.kubernetesVersion}`, spec));
}

/** A flag overrides the version that was found in the program. */
function payloadVersions(found: Versions, given: Versions) {
  const { kubernetes = found.kubernetes, containerd = found.containerd } = given;
  if (kubernetes !== undefined && containerd !== undefined) return chooseVersions(kubernetes, containerd);
  const unknown = VERSION_FLAGS.filter((flag) => (given[flag] ?? found[flag]) === undefined);
  throw usageError(
    `No version can be read from ${unknown.map((flag) => PROGRAMS[flag]).join(' or ')}. ` +
      `Give ${unknown.map((flag) => `--${flag} VERSION`).join(' and ')}; ` +
      '`kubectl get nodes -o wide` shows the versions on a node that this WMCO built.',
  );
}

function warnOfOverrides(found: Versions, given: Versions): void {
  const numbers = (version: string) => /\d+\.\d+\.\d+/.exec(version)?.[0];
  for (const flag of VERSION_FLAGS) {
    if (!found[flag] || !given[flag] || numbers(found[flag]) === numbers(given[flag])) continue;
    warn(
      `${PROGRAMS[flag]} says that it is ${found[flag]}, but the release will say ${given[flag]}, as --${flag} asks.`,
    );
  }
}

function baseUrl(text: string): string {
  const url = isAbsolute(text) ? pathToFileURL(text).href : publicUrl('--url', text);
  if (!url) throw usageError('--url must be an absolute path, or start with https://, http:// or file:///.');
  return url;
}
