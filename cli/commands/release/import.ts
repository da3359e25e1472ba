import { isAbsolute } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Command } from 'commander';
import { readPayload } from '../../../clients/artifacts/payload.js';
import { overrideWarnings, payloadVersions, type PayloadVersions } from '../../../model/release/payload.js';
import { nameByContents } from '../../../model/release/sources.js';
import { usageError } from '../../common/input.js';
import { warn } from '../../common/output.js';
import { folderUrl, publicUrl, releaseWriter, reportPinned, type ReleaseFlags } from './common.js';

export function releaseImportCommand(): Command {
  return new Command('import')
    .description("write a WindowsRelease from WMCO's payload folder")
    .argument('<dir>', "the payload folder, or the root of WMCO's unpacked image")
    .option('--url <base>', 'the URL or absolute path at which workers find <dir> (default: its path here)')
    .option('--kubernetes <version>', 'version of the kubelet (default: read from kubelet.exe)')
    .option('--containerd <version>', 'version of containerd (default: read from containerd.exe)')
    .option('--name <name>', "name of the release (default: made from the kubelet's version and the contents)")
    .option('-o, --output <format>', 'yaml or json', 'yaml')
    .action(importPayload);
}

async function importPayload(dir: string, flags: ReleaseFlags & PayloadVersions & { url?: string }): Promise<void> {
  const write = releaseWriter(flags);
  const here = await folderUrl(dir, `"${dir}" is not a folder. Copy /payload out of WMCO's image, and give the copy.`);
  const { artifacts, versions, unverified } = await readPayload(
    dir,
    flags.url === undefined ? here : baseUrl(flags.url),
  );
  const spec = { ...payloadVersions(versions, flags), artifacts };

  artifacts.forEach(reportPinned);
  overrideWarnings(versions, flags).forEach(warn);
  if (unverified.length > 0) {
    const files = unverified.length === artifacts.length ? 'its files' : unverified.join(', ');
    warn(`The payload has no checksum for ${files}. The release pins what is there now.`);
  }
  write(spec, nameByContents(`wmco-${spec.kubernetesVersion}`, spec));
}

function baseUrl(text: string): string {
  const url = isAbsolute(text) ? pathToFileURL(text).href : publicUrl('--url', text);
  if (!url) throw usageError('--url must be an absolute path, or start with https://, http:// or file:///.');
  return url;
}
