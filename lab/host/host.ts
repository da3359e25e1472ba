import type { HostOptions, SimulatedHost } from './types.js';

export function startHost(options: HostOptions): Promise<SimulatedHost> {
  return Promise.reject(new Error(`Cannot start ${options.address}: simulated hosts are not written yet.`));
}
