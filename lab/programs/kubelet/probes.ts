import type { Machine } from '../../host/program.js';
import { isEveryAddress, findSite, type Site } from '../listening.js';
import type { Container, Probe } from './pod-spec.js';

/** Whether every probe would be answered. They come from the host itself, so its firewall has no say. */
export async function passesProbes(machine: Machine, container: Container, podIP: string | undefined) {
  const passes = async ({ httpGet, tcpSocket }: Probe) => {
    const target = httpGet ?? tcpSocket;
    if (!target) return false;
    const port = container.ports?.find(({ name }) => name === target.port)?.containerPort ?? Number(target.port);
    const site = findSite(machine, port);
    if (!site || !reaches(site, target.host || podIP, [...machine.addresses, podIP])) return false;
    return !httpGet || answers(site, httpGet);
  };
  const probes = [container.startupProbe, container.livenessProbe, container.readinessProbe].filter((probe) => !!probe);
  return (await Promise.all(probes.map(passes))).every(Boolean);
}

function reaches(site: Site, host: string | undefined, own: (string | undefined)[]): boolean {
  // With no address Go dials the machine itself.
  const address = host === undefined || host === 'localhost' ? '127.0.0.1' : host;
  return isEveryAddress(site.address) ? ['127.0.0.1', ...own].includes(address) : site.address === address;
}

async function answers(site: Site, { scheme, path = '/' }: NonNullable<Probe['httpGet']>): Promise<boolean> {
  if ((scheme === 'HTTPS') !== (site.tls !== undefined)) return false;
  const { status } = await site.answer({ url: path.replace(/^\/?/, '/'), headers: {} });
  return status < 400;
}
