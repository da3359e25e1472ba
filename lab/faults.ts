import { LabError } from './errors.js';
import type { LabHost } from './hosts.js';

export interface FaultRequest {
  /** A node name or an address. */
  host: string;
  fault: string;
  argument?: string;
}

interface Fault {
  /** What its argument is called, if it takes one. */
  takes?: string;
  inflict(host: LabHost, argument: string): Promise<void>;
}

const FAULTS = new Map<string, Fault>([
  ['power-off', { inflict: (host) => host.powerOff() }],
  ['power-on', { inflict: (host) => host.powerOn() }],
  ['reboot', { inflict: (host) => host.reboot() }],
  ['stop-service', { takes: 'NAME', inflict: stopService }],
  ['new-host-key', { inflict: (host) => host.newHostKey() }],
]);

export async function inflictFault(hosts: readonly LabHost[], request: FaultRequest): Promise<void> {
  const fault = FAULTS.get(request.fault);
  if (!fault) {
    const known = [...FAULTS].map(([name, { takes }]) => (takes ? `${name} ${takes}` : name));
    throw new LabError('Usage', `There is no fault named ${request.fault}. Choose from: ${known.join(', ')}.`);
  }
  if (Boolean(fault.takes) !== Boolean(request.argument)) {
    throw new LabError(
      'Usage',
      `The fault ${request.fault} takes ${fault.takes ? `a ${fault.takes}` : 'no argument'}.`,
    );
  }
  const wanted = request.host.toLowerCase();
  const host = hosts.find(({ nodeName, address }) => nodeName === wanted || address === wanted);
  if (!host) {
    const known = hosts.map(({ nodeName }) => nodeName).join(', ') || 'none';
    throw new LabError('Usage', `The lab has no host ${request.host}. Its hosts: ${known}.`);
  }
  await fault.inflict(host, request.argument ?? '');
}

async function stopService(host: LabHost, name: string): Promise<void> {
  const names = host.services().map((service) => service.name);
  if (!names.some((known) => known.toLowerCase() === name.toLowerCase())) {
    throw new LabError('Usage', `${host.nodeName} has no service ${name}. Its services: ${names.join(', ')}.`);
  }
  await host.stopService(name);
}
