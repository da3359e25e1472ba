import { win32 } from 'node:path';
import { findIgnoringCase } from '../host/text.js';
import { aborted } from '../util/waiting.js';
import type { CriConfig } from './containerd-config.js';
import { absolute, hasDrive } from './disk.js';
import { Flags, words } from './flags.js';
import { runImage } from './images.js';
import type { Main, Process } from './process.js';

export const BUNDLE_FILE = 'config.json';

/** Gives `undefined` for a process that is not a shim. */
export function parseSandboxId(args: readonly string[]): string | undefined {
  return args[0] === '-namespace' && args.at(-2) === '-id' ? args.at(-1) : undefined;
}

/** Unless it is given a path, containerd looks in its working folder, then along its PATH, and only then beside itself. */
export function findShim({ disk, context }: Process, { runtimePath, runtimeType }: CriConfig): string {
  const runtime = runtimePath || runtimeType;
  if (hasDrive(runtime)) {
    if (disk.isFile(runtime)) return runtime;
    throw new Error(`invalid custom binary path: ${runtime} does not exist`);
  }
  const parts = runtime.split('.');
  if (parts.length < 2 || /[\\/]/.test(runtime)) throw new Error(`invalid runtime name "${runtime}"`);
  const name = `containerd-shim-${parts.slice(-2).join('-')}.exe`;
  const onPath = (findIgnoringCase(context.env, 'Path') ?? '').replaceAll('"', '').split(';');
  const places = ['.', ...onPath, win32.dirname(context.path)].map((folder) => absolute(win32.join(folder, name)));
  const found = places.find((file) => disk.isFile(file));
  if (found) return found;
  throw new Error(`runtime "${runtime}" binary not installed "${name}"`);
}

/** One pod's containers. It runs until it is killed, whatever becomes of containerd and the kubelet. */
export const shim: Main = async (self) => {
  const valued = words('namespace address publish-binary bundle id');
  const flags = new Flags(self.context.args, { style: 'go', switches: [], valued });
  const bundle = flags.text('bundle');
  if (!bundle || !flags.text('id')) throw new Error('a bundle and an id are required');
  const images = JSON.parse(self.disk.read(win32.join(bundle, BUNDLE_FILE))) as string[];
  await Promise.all([aborted(self.signal), ...images.map((image) => runImage(self, image))]);
};
