import { existsSync } from 'node:fs';
import type { SimulatedHost } from '../host/index.js';
import { parseSandboxId } from '../programs/shim.js';

/** What still makes a host a node; empty for one that is clean. */
export function leftovers(host: SimulatedHost): string[] {
  const { machine } = host;
  const services = host.services().filter(({ name }) => ['kubelet', 'containerd'].includes(name.toLowerCase()));
  const shims = machine.processes().filter(({ args }) => parseSandboxId(args) !== undefined);
  return [
    ...services.map(({ name }) => `service ${name}`),
    ...shims.map(({ pid }) => `container ${pid}`),
    ...(existsSync(machine.realPath('C:\\k')) ? ['folder C:\\k'] : []),
  ];
}
