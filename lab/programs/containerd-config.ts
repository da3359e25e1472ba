import semver from 'semver';
import { parse } from 'smol-toml';
import { z } from 'zod';

const CRI_V2 = 'io.containerd.grpc.v1.cri';
const CRI_RUNTIME = 'io.containerd.cri.v1.runtime';
const CRI_IMAGES = 'io.containerd.cri.v1.images';
const DEFAULT_RUNTIME = 'runhcs-wcow-process';
const PROGRAM_FOLDER = 'C:\\Program Files\\containerd';

export const DEFAULT_CONFIG_FILE = `${PROGRAM_FOLDER}\\config.toml`;
const DEFAULT_PIPE = '\\\\.\\pipe\\containerd-containerd';

const pluginId = z.string().regex(/^io\.containerd\.[^.]+\..+/, 'expected a plugin ID of the form io.containerd.x.vx');

const FileSchema = z.object({
  version: z.int('version must be 2 or 3'),
  root: z.string().min(1).default('C:\\ProgramData\\containerd\\root'),
  state: z.string().min(1).default('C:\\ProgramData\\containerd\\state'),
  grpc: z.object({ address: z.string().default(DEFAULT_PIPE) }).prefault({}),
  disabled_plugins: z.array(pluginId).default([]),
  plugins: z.record(pluginId, z.record(z.string(), z.unknown())).default({}),
});

const RuntimeSchema = z.object({ runtime_type: z.string().default(''), runtime_path: z.string().default('') });

const CriSchema = z.object({
  cni: z
    .object({
      bin_dir: z.string().default(''),
      bin_dirs: z.array(z.string()).default([]),
      conf_dir: z.string().default(`${PROGRAM_FOLDER}\\cni\\conf`),
    })
    .prefault({}),
  containerd: z
    .object({
      default_runtime_name: z.string().default(DEFAULT_RUNTIME),
      snapshotter: z.string().optional(),
      runtimes: z.record(z.string(), RuntimeSchema).default({}),
    })
    .prefault({}),
});

const ImagesSchema = z.object({
  sandbox_image: z.string().optional(),
  pinned_images: z.object({ sandbox: z.string().optional() }).prefault({}),
  registry: z.object({ config_path: z.string().default(''), mirrors: z.looseObject({}).default({}) }).prefault({}),
});

const DEFAULT_PAUSE_TAGS = { '<2': '3.8', '<2.2': '3.10', '<2.3': '3.10.1', '*': '3.10.2' };

type ConfigFile = z.infer<typeof FileSchema>;

export interface CriConfig {
  cniBinFolders: string[];
  cniConfFolder: string;
  runtimeType: string;
  runtimePath: string;
}

export interface ImagesConfig {
  pause: string;
  /** Where hosts.toml files are. On Windows there is no default. */
  configPath: string;
}

export interface ContainerdConfig {
  images: ImagesConfig;
  root: string;
  state: string;
  address: string;
  /** An Error when the CRI plugin does not load, which does not stop containerd itself. */
  cri: CriConfig | Error;
}

/** As with the real program, a setting in the table of another format is ignored and its default applies. */
export function parseContainerdConfig(text: string, programVersion: string): ContainerdConfig {
  const newest = semver.major(programVersion) >= 2 ? 3 : 2;
  if (newest === 3 && text.startsWith('\uFEFF'))
    throw new Error('failed to load TOML: invalid character at start of key');
  const file = decode(FileSchema, parse(text.replace(/^\uFEFF/, '')));
  if (file.version < 2 || file.version > newest) {
    throw new Error(`containerd ${programVersion} does not support config version ${file.version}`);
  }
  const { images, problem } = imagesConfig(file, programVersion);
  const cri = problem ?? criConfig(file, programVersion);
  return { root: file.root, state: file.state, address: file.grpc.address, images, cri };
}

function imagesConfig(file: ConfigFile, programVersion: string): { images: ImagesConfig; problem?: Error } {
  const table = decode(ImagesSchema, file.plugins[file.version === 3 ? CRI_IMAGES : CRI_V2] ?? {});
  const { config_path: configPath, mirrors } = table.registry;
  const pause = file.version === 3 ? table.pinned_images.sandbox : table.sandbox_image;
  const images = { pause: pause ?? defaultPause(programVersion), configPath };
  if (configPath === '' || Object.keys(mirrors).length === 0) return { images };
  return { images, problem: new Error('`mirrors` cannot be set when `config_path` is provided') };
}

function defaultPause(programVersion: string): string {
  const [, tag = ''] =
    Object.entries(DEFAULT_PAUSE_TAGS).find(([range]) => semver.satisfies(programVersion, range)) ?? [];
  return `registry.k8s.io/pause:${tag}`;
}

function criConfig(file: ConfigFile, programVersion: string): CriConfig | Error {
  const { cni, containerd } = decode(CriSchema, file.plugins[file.version === 3 ? CRI_RUNTIME : CRI_V2] ?? {});
  if (file.disabled_plugins.some((id) => [CRI_V2, CRI_RUNTIME, CRI_IMAGES].includes(id))) {
    return new Error('the CRI plugin is disabled');
  }
  const snapshotter = file.version === 3 ? file.plugins[CRI_IMAGES]?.snapshotter : containerd.snapshotter;
  if (!z.enum(['windows', 'cimfs']).optional().safeParse(snapshotter).success) {
    return new Error(`failed to find snapshotter ${JSON.stringify(snapshotter)}`);
  }
  const builtIn = { [DEFAULT_RUNTIME]: { runtime_type: 'io.containerd.runhcs.v1', runtime_path: '' } };
  const runtimes: typeof containerd.runtimes = { ...builtIn, ...containerd.runtimes };
  const runtime = runtimes[containerd.default_runtime_name];
  if (!runtime)
    return new Error(`no runtime is configured for default_runtime_name ${containerd.default_runtime_name}`);
  const cniBinFolders = binFolders(cni, programVersion);
  if (cniBinFolders instanceof Error) return cniBinFolders;
  return {
    cniBinFolders,
    cniConfFolder: cni.conf_dir,
    runtimeType: runtime.runtime_type,
    runtimePath: runtime.runtime_path,
  };
}

function binFolders(cni: { bin_dir: string; bin_dirs: string[] }, programVersion: string): string[] | Error {
  const listed = semver.gte(programVersion, '2.1.0') ? cni.bin_dirs : [];
  if (listed.length === 0) return [cni.bin_dir || `${PROGRAM_FOLDER}\\cni\\bin`];
  return cni.bin_dir ? new Error('`cni.bin_dir` and `cni.bin_dirs` cannot be set at the same time') : listed;
}

function decode<T>(schema: z.ZodType<T>, value: unknown): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  throw new Error(`failed to load TOML: ${z.prettifyError(result.error).replaceAll('\n', ' ')}`);
}
