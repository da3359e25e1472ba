// What containers do. Any image not named here starts at once, is ready, and runs until it is ended.

import type { Machine } from '../host/program.js';
import { pause } from '../util/waiting.js';
import type { Process } from './process.js';

export const IMAGES = {
  cni: 'lab.invalid/calico-node-windows',
  kubeProxy: 'lab.invalid/kube-proxy-windows',
  neverReady: 'lab.invalid/never-ready',
  web: 'lab.invalid/web',
};

const NETWORK = 'Calico';
const CNI_START_MS = 300;

const hasNetwork = (machine: Machine) => machine.hnsNetworks().some(({ name }) => name === NETWORK);

export async function runImage(self: Process, image: string): Promise<void> {
  if (image !== IMAGES.cni) return;
  const { disk, machine, signal } = self;
  await pause(CNI_START_MS, signal);
  signal.throwIfAborted();
  for (const plugin of ['calico', 'calico-ipam']) disk.write(`C:\\opt\\cni\\bin\\${plugin}.exe`, `${plugin}\n`);
  const config = { cniVersion: '0.3.1', name: NETWORK, plugins: [{ type: 'calico', ipam: { type: 'calico-ipam' } }] };
  disk.write('C:\\etc\\cni\\net.d\\10-calico.conflist', JSON.stringify(config, null, 2));
  // In this order the Node can be Ready a moment before pods have a network.
  await pause(CNI_START_MS, signal);
  signal.throwIfAborted();
  if (!hasNetwork(machine)) machine.createHnsNetwork({ name: NETWORK, type: 'Overlay' });
}

export function passesReadiness(machine: Machine, image: string): boolean {
  if (image === IMAGES.cni || image === IMAGES.kubeProxy) return hasNetwork(machine);
  return image !== IMAGES.neverReady;
}

/** An image has Windows' own programs and whatever its name stands for, but nothing else at the root of its drive. */
export const hasProgram = (program = '') => !/^C:\\[^\\]+$/i.test(program);
