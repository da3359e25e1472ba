import type { ResolvedProfile } from '../profile.js';
import type { Hns } from './hns.js';
import { macAddress } from './mac.js';

/** What decides which adapters a host has. */
export interface NetworkHost {
  readonly profile: ResolvedProfile;
  readonly addresses: readonly string[];
  readonly hns: Hns;
}

export interface Adapter {
  index: number;
  alias: string;
  mac: string;
  isVirtual: boolean;
  /** An adapter has none while a virtual switch has taken it over. */
  ip?: { address: string; prefixLength: number; isDhcp: boolean; gateway?: string };
}

const FIRST_INDEX = 4;
const FIRST_SWITCH_INDEX = 20;
const FIRST_ENDPOINT_INDEX = 100;
/** What Windows gives itself when no DHCP server answers. */
const SELF_ASSIGNED = { address: '169.254.10.10', prefixLength: 16, isDhcp: true };

/** A virtual switch moves the main adapter's address to a new adapter, which has another name and index. */
export function listAdapters({ addresses, profile, hns }: NetworkHost): Adapter[] {
  const own = addresses.flatMap((address, position): Adapter[] => {
    const index = FIRST_INDEX + position;
    const physical = { index, alias: `Ethernet${position}`, mac: macAddress(index), isVirtual: false };
    const ip = { address, prefixLength: 24, isDhcp: !profile.staticAddress };
    if (position !== profile.otherAddresses.length) return [{ ...physical, ip }];
    const main = { ...ip, gateway: address.replace(/\d+$/, '254') };
    if (!hns.hasSwitch) return [{ ...physical, ip: main }];
    const virtual = {
      index: FIRST_SWITCH_INDEX + hns.switchesMade,
      alias: `vEthernet (${physical.alias})`,
      isVirtual: true,
    };
    return [physical, { ...physical, ...virtual, ip: hns.hasLostAddress ? SELF_ASSIGNED : main }];
  });
  const attached = hns.endpoints.filter(({ isAttached }) => isAttached);
  return own.concat(
    attached.map(({ number, name, mac, ip, prefixLength }) => ({
      index: FIRST_ENDPOINT_INDEX + number,
      alias: `vEthernet (${name})`,
      mac,
      isVirtual: true,
      ip: { address: ip, prefixLength, isDhcp: false },
    })),
  );
}

/** The one with the default route. */
export const mainAdapter = (system: NetworkHost): Adapter | undefined =>
  listAdapters(system).find(({ ip }) => ip?.gateway);
