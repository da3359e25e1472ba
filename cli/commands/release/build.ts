import { isAbsolute, normalize } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Command } from 'commander';
import { pinCsiProxy } from '../../../clients/artifacts/csi-proxy.js';
import { pinDownload } from '../../../clients/artifacts/release-builder.js';
import { REQUIRED_ARTIFACTS, type Artifact } from '../../../model/api/release.js';
import {
  chooseVersions,
  copyUrls,
  defaultReleaseName,
  nameByContents,
  officialDownloads,
  optionalDownloads,
  supportWarning,
  urlUnder,
  type OptionalVersions,
} from '../../../model/release/sources.js';
import { usageError } from '../../common/input.js';
import { withCluster, type ClusterFlags } from '../../common/options.js';
import { warn } from '../../common/output.js';
import { containerdForFleet } from './containerd.js';
import { folderUrl, looksLikeUrl, publicUrl } from './locations.js';
import { releaseWriter, reportPinned, type OutputOptions } from './output.js';

interface BuildOptions extends OutputOptions, OptionalVersions, ClusterFlags {
  kubernetes: string;
  containerd?: string;
  csiProxy?: string;
  mirror?: string;
  from?: string;
}

export function releaseBuildCommand(): Command {
  const command = new Command('build')
    .description('write a WindowsRelease from the official downloads and their published checksums')
    .requiredOption('--kubernetes <version>', 'version of the kubelet, such as v1.34.3')
    .option('--containerd <version>', 'version of containerd (default: the latest that the fleet can upgrade to)')
    .option('--windows-exporter <version>', 'add windows_exporter, such as 0.31.8')
    .option('--ecr-credential-provider <version>', 'add the credential provider for Amazon ECR, such as v1.36.2')
    .option('--csi-proxy <file-or-url>', 'add this csi-proxy.exe, or the one in this .tar.gz')
    .option('--name <name>', 'name of the release (default: made from the versions)')
    .option('--mirror <url>', 'use the copies on this web server')
    .option('--from <dir>', 'use the copies in this folder, which workers must see at the same path')
    .option('-o, --output <format>', 'yaml or json', 'yaml');
  return withCluster(command).action(build);
}

async function build(options: BuildOptions): Promise<void> {
  const write = releaseWriter(options);
  const asked = chooseVersions(options.kubernetes, options.containerd);
  const optional = optionalDownloads(options);
  const copyBase = await resolveCopyBase(options);
  const csiProxy = options.csiProxy === undefined ? undefined : csiProxyUrls(options.csiProxy, copyBase);
  const containerd = options.containerd ?? (await containerdForFleet(options, asked.containerdVersion));
  const versions = chooseVersions(options.kubernetes, containerd);
  const downloads = [...officialDownloads(versions), ...optional];
  const warning = supportWarning(versions);
  if (warning) warn(warning);

  const artifacts: Artifact[] = [];
  const add = (artifact: Artifact) => {
    reportPinned(artifact);
    artifacts.push(artifact);
  };
  for (const download of downloads) (await pinDownload(download, copyBase)).forEach(add);
  if (csiProxy) add(await pinCsiProxy(csiProxy));
  pathWarnings(artifacts, versions.kubernetesVersion).forEach(warn);

  const spec = { ...versions, artifacts };
  const name = defaultReleaseName(versions);
  write(spec, artifacts.length > REQUIRED_ARTIFACTS.length ? nameByContents(name, spec) : name);
}

function pathWarnings(artifacts: Artifact[], kubernetesVersion: string): string[] {
  const findUrl = (program: string) => artifacts.find(({ name }) => name === program)?.url ?? '';
  const warnings: string[] = [];
  if (!findUrl('kubelet').includes(`/${kubernetesVersion}/`)) {
    warnings.push(`kubelet.exe's path names no version. Make sure that it is ${kubernetesVersion}.`);
  }
  if (findUrl('csi-proxy').startsWith('file:') && !findUrl('kubelet').startsWith('file:')) {
    warnings.push('csi-proxy is a file on this machine. Every worker must see it at the same path.');
  }
  return warnings;
}

async function resolveCopyBase({ mirror, from }: BuildOptions): Promise<string | undefined> {
  if (mirror !== undefined && from !== undefined) throw usageError('Give either --mirror or --from, not both.');
  if (from !== undefined) {
    return folderUrl(from, `--from "${from}" is not a folder. Give the one that holds the downloads.`);
  }
  if (mirror === undefined) return undefined;
  const url = publicUrl('--mirror', mirror, ['http:', 'https:']);
  if (!url) throw usageError('--mirror must start with https:// or http://. For a folder, use --from.');
  return url;
}

/** Lists the URLs to try, in order. A mirror or folder may have a copy of the download, or the relative path. */
function csiProxyUrls(text: string, copyBase?: string): string[] {
  const unusable = usageError('--csi-proxy must be a path, or an http, https or file URL.');
  if (!text) throw unusable;
  if (!looksLikeUrl(text)) {
    const inCopies =
      copyBase && !isAbsolute(text) && !text.startsWith('.') ? [urlUnder(copyBase, normalize(text))] : [];
    return [...inCopies, pathToFileURL(text).href];
  }
  const url = publicUrl('--csi-proxy', text, ['http:', 'https:', 'file:']);
  if (!url) throw unusable;
  if (!copyBase || url.startsWith('file:') || url.startsWith(urlUnder(copyBase, ''))) return [url];
  return [...copyUrls(url, copyBase), url];
}
