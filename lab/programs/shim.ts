import { win32 } from 'node:path';
import { aborted } from '../waiting.js';
import { Flags, words } from './flags.js';
import { runImage } from './images.js';
import type { Main } from './process.js';

export const BUNDLE_FILE = 'config.json';

/** Gives `undefined` for a process that is not a shim. */
export function sandboxIdOf(args: readonly string[]): string | undefined {
  return args[0] === '-namespace' && args.at(-2) === '-id' ? args.at(-1) : undefined;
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
