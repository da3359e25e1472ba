import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { pathToFileURL } from 'node:url';
import { create as createTar } from 'tar';
import type { Kube } from '../../clients/kube/client.js';
import { WindowsReleases } from '../../clients/kube/resources.js';
import type { Platform } from '../cloud/platforms.js';
import { hnsModule } from '../host/index.js';
import { NAMESPACE } from '../names.js';
import { labPaths } from '../paths.js';
import { programFile, type Defect, type ProgramIdentity } from '../programs/program-file.js';

/** Programs that a release need not have, each with a version that exists. */
export const EXTRAS = { 'csi-proxy': 'v1.3.0', windows_exporter: '0.31.8', 'ecr-credential-provider': 'v1.33.0' };

/** The programs of OpenShift's hybrid overlay. */
export function overlayExtras(kubernetes: string) {
  const plugins = { 'host-local': 'v1.7.1', 'win-bridge': 'v1.7.1', 'win-overlay': 'v1.7.1' };
  return { 'kube-proxy': kubernetes, 'hybrid-overlay-node': kubernetes, ...plugins };
}

type Extra = keyof typeof EXTRAS | keyof ReturnType<typeof overlayExtras>;

export interface ReleaseRecipe {
  name: string;
  /** With the leading v. */
  kubernetes: string;
  containerd: string;
  kubeletDefect?: Defect;
  /** Further programs, each with its version. */
  extras?: Partial<Record<Extra, string>>;
  withHnsModule?: boolean;
  /** Pads the four programs that every node needs to 202 MiB in all. */
  fullSize?: boolean;
}

export const RELEASES = {
  current: { name: 'windows-1.33.7', kubernetes: 'v1.33.7', containerd: '1.7.29' },
  next: { name: 'windows-1.34.3', kubernetes: 'v1.34.3', containerd: '2.1.5' },
  broken: { name: 'windows-1.34.2-broken', kubernetes: 'v1.34.2', containerd: '2.1.5', kubeletDefect: 'never-starts' },
} as const satisfies Record<string, ReleaseRecipe>;

export function defaultReleases(platform: Platform): ReleaseRecipe[] {
  const extras = platform === 'aws' ? { 'ecr-credential-provider': EXTRAS['ecr-credential-provider'] } : {};
  return Object.values(RELEASES).map((recipe) => ({ ...recipe, extras }));
}

/** Adds everything else that WMCO's payload has for Casement. */
export function withPayload(recipe: ReleaseRecipe): ReleaseRecipe {
  return {
    ...recipe,
    extras: { ...EXTRAS, ...overlayExtras(recipe.kubernetes), ...recipe.extras },
    withHnsModule: true,
  };
}

const RUNTIME_PROGRAMS = ['containerd', 'containerd-shim-runhcs-v1'] as const;

const FULL_MEBIBYTES = { kubelet: 120, 'kube-log-runner': 2, containerd: 55, 'containerd-shim-runhcs-v1': 25 };

const sized = (name: keyof typeof FULL_MEBIBYTES, fullSize?: boolean) => ({
  name,
  mebibytes: fullSize ? FULL_MEBIBYTES[name] : undefined,
});

/** Writes a release's files in the lab's folder and creates its WindowsRelease. Gives its name. */
export async function addRelease(lab: { dir: string; kube: Kube }, recipe: ReleaseRecipe): Promise<string> {
  const spec = writeRelease(labPaths(lab.dir).releases, recipe);
  await lab.kube.of(WindowsReleases, NAMESPACE).create({ metadata: { name: recipe.name }, spec });
  return recipe.name;
}

/** Gives the WindowsRelease's spec. Releases with the same version of a program get the same bytes. */
export function writeRelease(
  folder: string,
  { name, kubernetes, containerd, kubeletDefect, extras = {}, withHnsModule, fullSize }: ReleaseRecipe,
) {
  const own = path.join(folder, name);
  const kubelet = writeProgram(own, { ...sized('kubelet', fullSize), version: kubernetes, defect: kubeletDefect });
  const logRunner = writeProgram(own, { ...sized('kube-log-runner', fullSize), version: kubernetes });
  const archive = writeRuntimeArchive(folder, containerd, fullSize);
  return {
    kubernetesVersion: kubernetes,
    containerdVersion: containerd,
    artifacts: [
      artifact('kubelet', kubelet),
      artifact('kube-log-runner', logRunner),
      ...RUNTIME_PROGRAMS.map((program) => ({ ...artifact(program, archive), member: `bin/${program}.exe` })),
      ...(withHnsModule ? [artifact('hns.psm1', writeHnsModule(own))] : []),
      ...Object.entries(extras).map(([extra, version]) =>
        artifact(extra, writeProgram(own, { name: extra as Extra, version })),
      ),
    ],
  };
}

function writeRuntimeArchive(folder: string, version: string, fullSize?: boolean): string {
  const contents = path.join(folder, `containerd-${version}${fullSize ? '-full' : ''}`);
  const file = `${contents}-windows-amd64.tar.gz`;
  if (existsSync(file)) return file;
  for (const name of RUNTIME_PROGRAMS) writeProgram(path.join(contents, 'bin'), { ...sized(name, fullSize), version });
  createTar({ file, cwd: contents, gzip: { level: 1 }, portable: true, sync: true }, ['bin']);
  return file;
}

function writeHnsModule(folder: string): string {
  const file = path.join(folder, 'hns.psm1');
  writeFileSync(file, hnsModule());
  return file;
}

function writeProgram(folder: string, identity: ProgramIdentity): string {
  const file = path.join(folder, `${identity.name}.exe`);
  mkdirSync(folder, { recursive: true });
  writeFileSync(file, programFile(identity));
  return file;
}

function artifact(name: string, file: string) {
  return { name, url: pathToFileURL(file).href, sha256: createHash('sha256').update(readFileSync(file)).digest('hex') };
}
