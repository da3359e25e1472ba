import { randomUUID } from 'node:crypto';
import ipaddr from 'ipaddr.js';
import { Win32Error } from '../errors.js';
import type { ResolvedProfile } from '../profile.js';
import type { HnsEndpoint, HnsNetwork, NewHnsEndpoint } from '../program.js';
import { type Registry, SERVICES_KEY } from '../registry.js';
import { findIgnoringCase, sameText } from '../text.js';
import { macAddress } from './mac.js';

export const HNS_STATE_KEY = `${SERVICES_KEY}\\hns\\State`;
const SERVER_2022 = 20348;

export type Network = HnsNetwork & { id: string };
export type Endpoint = HnsEndpoint & { number: number; networkId: string; prefixLength: number };

interface HnsHost {
  readonly profile: ResolvedProfile;
  readonly addresses: readonly string[];
  readonly registry: Registry;
  /** Called when a virtual switch is bound to the adapter, or unbound from it. */
  resetNetwork(): void;
}

const newId = () => randomUUID().toUpperCase();
/** Every other kind has its virtual switch bound to the adapter. */
const isExternal = ({ type }: HnsNetwork) => type !== 'NAT';

/** The Host Network Service. */
export class Hns {
  networks: Network[] = [];
  endpoints: Endpoint[] = [];
  switchesMade = 0;
  readonly faults = { failingEndpoints: 0, ignoredRemovals: 0 };
  private endpointsMade = 0;
  private switchTurnedToDhcp = false;

  constructor(private readonly system: HnsHost) {}

  get hasSwitch(): boolean {
    return this.networks.some(isExternal);
  }

  get hasLostAddress(): boolean {
    return this.hasSwitch && this.switchTurnedToDhcp;
  }

  get managementIp(): string {
    return this.system.addresses[this.system.profile.otherAddresses.length] ?? '';
  }

  network(idOrName: string): Network {
    const found = this.networks.find(({ id, name }) => sameText(id, idOrName) || name === idOrName);
    if (!found) throw new Win32Error('elementNotFound', idOrName);
    return found;
  }

  endpoint(id: string): Endpoint {
    const found = this.endpoints.find((endpoint) => sameText(endpoint.id, id));
    if (!found) throw new Win32Error('elementNotFound', id);
    return found;
  }

  createNetwork(network: HnsNetwork): void {
    if (isExternal(network) && !this.hasSwitch) {
      this.switchesMade++;
      this.switchTurnedToDhcp = network.type === 'Overlay' && this.forgetsStaticAddress();
    }
    this.networks.push({ ...network, id: newId() });
    if (isExternal(network)) this.system.resetNetwork();
  }

  removeNetwork(network: Network): void {
    this.forget((other) => other === network);
    if (isExternal(network)) this.system.resetNetwork();
  }

  /** What a script's removal does, which a fault can make a silent failure. */
  requestRemoval(id: string): void {
    const network = this.network(id);
    if (this.faults.ignoredRemovals > 0) this.faults.ignoredRemovals--;
    else this.removeNetwork(network);
  }

  createEndpoint({ network: given, name, ip, isAttached = false }: NewHnsEndpoint): Endpoint {
    const network = this.network(given);
    if (!network.subnet) throw new Win32Error('invalidParameter', network.name);
    const range = ipaddr.IPv4.parseCIDR(network.subnet);
    const taken = [network.gateway, ...this.endpoints.map((other) => other.ip)];
    const [a, b, c, first = 0] = range[0].octets;
    const candidates = ip ? [ip] : Array.from({ length: 253 - first }, (_, n) => [a, b, c, first + 2 + n].join('.'));
    const free = candidates.find(
      (one) => ipaddr.IPv4.isValid(one) && ipaddr.IPv4.parse(one).match(range) && !taken.includes(one),
    );
    if (!free) throw new Win32Error('invalidParameter', ip);
    const number = ++this.endpointsMade;
    const endpoint = {
      ...{ id: newId(), number, name, isAttached, ip: free, prefixLength: range[1], mac: macAddress(0x1000 + number) },
      ...{ network: network.name, networkId: network.id },
    };
    this.endpoints.push(endpoint);
    return endpoint;
  }

  removeEndpoint(id: string): void {
    const endpoint = this.endpoint(id);
    this.endpoints = this.endpoints.filter((other) => other !== endpoint);
  }

  boot(): void {
    this.forget(({ persistent = true }) => !persistent);
  }

  private forget(matches: (network: Network) => boolean): void {
    this.networks = this.networks.filter((network) => !matches(network));
    this.endpoints = this.endpoints.filter(({ networkId }) => this.networks.some(({ id }) => id === networkId));
  }

  private forgetsStaticAddress(): boolean {
    const { profile, registry } = this.system;
    const setting = findIgnoringCase(registry.values(HNS_STATE_KEY) ?? {}, 'DeviceLessNicDisabled');
    return profile.staticAddress && profile.build < SERVER_2022 && !(setting?.type === 'DWord' && setting.data === 1);
  }
}
