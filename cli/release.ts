import { stat } from 'node:fs/promises';
import { pathToFileURL } from 'node:url';
import { Command } from 'commander';
import { stringify } from 'yaml';
import { pinDownload } from '../clients/artifacts/release-builder.js';
import { CasementError } from '../model/errors.js';
import { API_VERSION } from '../model/names.js';
import { chooseVersions, defaultReleaseName, officialDownloads, supportWarning } from '../model/release-sources.js';
import { ReleaseSpecSchema, type Artifact } from '../model/release.js';
import { describeIssues } from '../model/schema-errors.js';

const OBJECT_NAME = /^(?=.{1,253}$)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;

const FORMATS = new Map<string, (value: object) => string>([
  // kubectl reads YAML 1.1, where a bare name such as 2026-03-01 or "no" is not a string.
  ['yaml', (value) => stringify(value, { lineWidth: 0, version: '1.1' })],
  ['json', (value) => `${JSON.stringify(value, null, 2)}\n`],
]);

interface BuildOptions {
  kubernetes: string;
  containerd?: string;
  name?: string;
  mirror?: string;
  from?: string;
  output: string;
}

const usage = (message: string) => new CasementError('Usage', message);

export function releaseCommand(): Command {
  const release = new Command('release').description('make the releases that nodes run');
  release
    .command('build')
    .description('write a WindowsRelease from the official downloads and their published checksums')
    .requiredOption('--kubernetes <version>', 'version of the kubelet, such as v1.34.3')
    .option('--containerd <version>', 'version of containerd (default: one that it lists for that Kubernetes)')
    .option('--name <name>', 'name of the release (default: made from the two versions)')
    .option('--mirror <url>', 'use the copies on this web server')
    .option('--from <dir>', 'use the copies in this folder, which workers must see at the same path')
    .option('-o, --output <format>', 'yaml or json', 'yaml')
    .addHelpText('after', '\nExample:\n  casement release build --kubernetes v1.34.3 > release.yaml')
    .action(build);
  return release;
}

async function build(options: BuildOptions): Promise<void> {
  const format = FORMATS.get(options.output);
  if (!format) throw usage(`--output "${options.output}" is not a format. Use yaml or json.`);
  const versions = chooseVersions(options.kubernetes, options.containerd);
  const name = options.name ?? defaultReleaseName(versions);
  if (!OBJECT_NAME.test(name)) {
    throw usage(`"${name}" cannot name a release. Give --name lower-case letters and digits, joined by "-" or ".".`);
  }
  const copyBase = await copyBaseOf(options);
  const warning = supportWarning(versions);
  if (warning) console.error(`⚠ ${warning}`);

  const artifacts: Artifact[] = [];
  for (const download of officialDownloads(versions)) {
    for (const artifact of await pinDownload(download, copyBase)) {
      console.error(`✔ ${artifact.name}: ${artifact.url}`);
      artifacts.push(artifact);
    }
  }
  if (!artifacts.some(({ url }) => url.includes(`/${versions.kubernetesVersion}/`))) {
    console.error(`⚠ kubelet.exe's path names no version. Make sure that it is ${versions.kubernetesVersion}.`);
  }

  const spec = ReleaseSpecSchema.safeParse({ ...versions, artifacts });
  if (!spec.success) throw usage(`The release would be refused: ${describeIssues(spec.error, 'spec').join('; ')}.`);
  process.stdout.write(
    format({ apiVersion: API_VERSION, kind: 'WindowsRelease', metadata: { name }, spec: spec.data }),
  );
}

async function copyBaseOf({ mirror, from }: BuildOptions): Promise<string | undefined> {
  if (mirror !== undefined && from !== undefined) throw usage('Give either --mirror or --from, not both.');
  if (mirror !== undefined) return mirrorUrl(mirror);
  if (from === undefined) return undefined;
  const stats = await stat(from).catch(() => undefined);
  if (!stats?.isDirectory()) throw usage(`--from "${from}" is not a folder. Give the one that holds the downloads.`);
  return pathToFileURL(from).href;
}

// The messages do not repeat the address, which may hold a password.
function mirrorUrl(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol !== 'http:' && url?.protocol !== 'https:') {
    throw usage('--mirror must start with https:// or http://. For a folder, use --from.');
  }
  if (url.username || url.password || url.search || url.hash) {
    throw usage(
      '--mirror must have no user, password, "?" or "#", since anyone who may read the release sees it. ' +
        'Allow anonymous downloads, or copy the files to a folder and use --from.',
    );
  }
  return url.origin + url.pathname;
}
