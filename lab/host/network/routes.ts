import ipaddr from 'ipaddr.js';
import { listAdapters, mainAdapter, type NetworkHost } from './adapters.js';

export const METADATA_ADDRESS = '169.254.169.254';
export const ON_LINK = '0.0.0.0';

export interface Route {
  prefix: string;
  nextHop: string;
  index: number;
  metric: number;
}

export type RouteStore = 'ActiveStore' | 'PersistentStore';

export const sameRoute = (one: Route, other: Route): boolean =>
  one.prefix === other.prefix && one.nextHop === other.nextHop && one.index === other.index;

export class RouteTable {
  readonly added: Record<RouteStore, Route[]> = { ActiveStore: [], PersistentStore: [] };

  constructor(private readonly system: NetworkHost) {}

  /** The active routes include those that follow from the adapters' addresses. */
  list(store: RouteStore): Route[] {
    if (store === 'PersistentStore') return this.added[store];
    const implied = listAdapters(this.system).flatMap(({ index, ip }) => {
      if (!ip) return [];
      const subnet = ipaddr.IPv4.networkAddressFromCIDR(`${ip.address}/${ip.prefixLength}`).toString();
      const local = { prefix: `${subnet}/${ip.prefixLength}`, nextHop: ON_LINK, index, metric: 256 };
      return ip.gateway ? [local, { prefix: '0.0.0.0/0', nextHop: ip.gateway, index, metric: 0 }] : [local];
    });
    return [...this.added[store], ...implied];
  }

  add(route: Route, stores: readonly RouteStore[]): void {
    this.remove(route, stores);
    for (const store of stores) this.added[store].push(route);
  }

  remove(route: Route, stores: readonly RouteStore[]): void {
    for (const store of stores) this.added[store] = this.added[store].filter((other) => !sameRoute(other, route));
  }

  /** A persistent route comes back only if its adapter is still the one that has an address. */
  boot(): void {
    const usable = listAdapters(this.system).filter(({ ip }) => ip);
    this.added.ActiveStore = this.added.PersistentStore.filter((route) =>
      usable.some(({ index }) => index === route.index),
    );
  }

  networkReset(): void {
    this.added.ActiveStore = [];
  }

  /** Windows sends nothing link-local along the default route. Azure and GCP hand out their route by DHCP. */
  reachesMetadata(): boolean {
    const main = mainAdapter(this.system);
    const platform = this.system.profile.cloud?.platform;
    if (!main || platform !== 'aws') return main !== undefined && (platform === 'azure' || platform === 'gcp');
    return this.added.ActiveStore.some(({ prefix, nextHop, index }) => {
      const range = ipaddr.IPv4.parseCIDR(prefix);
      const covers = range[1] >= 16 && ipaddr.IPv4.parse(METADATA_ADDRESS).match(range);
      return covers && index === main.index && [ON_LINK, main.ip?.gateway].includes(nextHop);
    });
  }
}
