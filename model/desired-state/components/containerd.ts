import semver from 'semver';
import { parse, stringify } from 'smol-toml';
import { z } from 'zod';
import type { Release } from '../../api/release.js';
import { PATHS } from '../paths.js';
import { directory, program, service, textFile, type DesiredResource } from '../resources.js';
import { proxyEnvironment, type Proxy } from './proxy.js';

export const PAUSE_IMAGE = 'registry.k8s.io/pause:3.10.2';
/** Unpacking one Windows layer can take longer than the default timeout. */
const pullTimeout = { image_pull_progress_timeout: '30m0s' };
const RUNTIME = 'runhcs-wcow-process';

/** Without a path, containerd prefers any shim on the PATH to the one beside it. */
const shim = { runtime_type: 'io.containerd.runhcs.v1', runtime_path: PATHS.shim };
/** containerd 2 defines this runtime with these options even if the configuration does not mention it. */
const hyperV = { ...shim, options: { SandboxIsolation: 1, ScaleCpuLimitsToSandbox: true } };
const registry = { config_path: PATHS.registries };

function version2(pauseImage: string, cni: object) {
  const runtime = { snapshotter: 'windows', default_runtime_name: RUNTIME, runtimes: { [RUNTIME]: shim } };
  const cri = { sandbox_image: pauseImage, ...pullTimeout, containerd: runtime, cni, registry };
  return { version: 2, plugins: { 'io.containerd.grpc.v1.cri': cri } };
}

function version3(pauseImage: string, cni: object) {
  const images = { snapshotter: 'windows', ...pullTimeout, pinned_images: { sandbox: pauseImage }, registry };
  const runtimes = { [RUNTIME]: shim, 'runhcs-wcow-hypervisor': hyperV };
  const runtime = { containerd: { default_runtime_name: RUNTIME, runtimes }, cni };
  return { version: 3, plugins: { 'io.containerd.cri.v1.images': images, 'io.containerd.cri.v1.runtime': runtime } };
}

/** Builds containerd's config file. Version 2.0 split the CRI plugin in two, and 2.1 made `bin_dir` a list. */
export function containerdConfiguration(containerdVersion: string, pauseImage = PAUSE_IMAGE, hasOverlay = false) {
  const version = semver.coerce(containerdVersion) ?? '0.0.0';
  const bin = hasOverlay ? PATHS.overlayCniBin : PATHS.cniBin;
  const cni = {
    ...(semver.gte(version, '2.1.0') ? { bin_dirs: [bin] } : { bin_dir: bin }),
    conf_dir: hasOverlay ? PATHS.overlayCniConfig : PATHS.cniConfig,
  };
  const format = semver.lt(version, '2.0.0') ? version2(pauseImage, cni) : version3(pauseImage, cni);
  const grpc = { address: '\\\\.\\pipe\\containerd-containerd' };
  return `${stringify({ root: PATHS.containerdRoot, state: PATHS.containerdState, grpc, ...format }).trimEnd()}\n`;
}

export function containerd(
  release: Release,
  settings: { pauseImage?: string; proxy?: Proxy },
  hasOverlay: boolean,
): DesiredResource[] {
  const configuration = containerdConfiguration(release.containerdVersion, settings.pauseImage, hasOverlay);
  const flags = ['--config', PATHS.containerdConfig, '--log-file', PATHS.containerdLog, '--run-service'];
  return [
    { kind: 'feature', name: 'Containers' },
    directory(PATHS.registries),
    directory(PATHS.containerdState, { protect: true, sweep: ['io.containerd.*'] }),
    program(PATHS.containerd, release, ['containerd']),
    program(PATHS.shim, release, ['containerd']),
    textFile(PATHS.containerdConfig, configuration, ['containerd']),
    { kind: 'defenderExclusion', name: PATHS.containerd },
    ...service('containerd', 'container runtime', [PATHS.containerd, ...flags], {
      leftovers: [PATHS.shim],
      logFile: PATHS.containerdLog,
      ...proxyEnvironment(settings.proxy),
    }),
  ];
}

const PauseImageSchema = z.object({
  plugins: z.object({
    'io.containerd.grpc.v1.cri': z.object({ sandbox_image: z.string().optional() }).optional(),
    'io.containerd.cri.v1.images': z.object({ pinned_images: z.object({ sandbox: z.string() }).optional() }).optional(),
  }),
});

export function pauseImageIn(configuration: string): string | undefined {
  const { plugins } = PauseImageSchema.safeParse(parse(configuration)).data ?? {};
  const images = plugins?.['io.containerd.cri.v1.images'];
  return images?.pinned_images?.sandbox ?? plugins?.['io.containerd.grpc.v1.cri']?.sandbox_image;
}
