import { isDeepStrictEqual } from 'node:util';
import { listAt, textAt, valueAt } from '../../fields.js';
import type { HcsEntry } from './schemas.js';

export const listEntries = (configPool: unknown) => listAt(configPool, 'spec.configs') as HcsEntry[];

const isUsed = (entry: unknown, configPool: unknown) =>
  listAt(configPool, 'status.usedConfigs').some((used) => textAt(used, 'hostname') === valueAt(entry, 'hostname'));

const describeDiskError = (disk: unknown) =>
  `A persistent disk of ${textAt(disk, 'hostname') ?? ''} is in error: ${textAt(disk, 'lastError') ?? 'no cause is given'}.`;

export const describeConfigPool = (configPool: unknown) => ({
  free: listEntries(configPool).filter((entry) => !isUsed(entry, configPool)),
  hasPersistentDisks: listEntries(configPool).some((entry) => listAt(entry, 'persistentDisks').length > 0),
  diskErrors: listAt(configPool, 'status.persistentDiskStatus')
    .filter((disk) => textAt(disk, 'phase') === 'Error')
    .map(describeDiskError),
});

const subnet = ({ subnetName, subenetName, subnetId }: HcsEntry['networks'][number]) =>
  subnetId === undefined ? { subnetName: subnetName ?? subenetName } : { subnetId };

/** Fills in the subnet and the persistent disks of a new entry, where all other entries have the same. */
export function completeEntry(entry: HcsEntry, configPool: unknown): HcsEntry {
  const others = listEntries(configPool);
  const agreed = <T>(values: T[]) =>
    values.every((value) => isDeepStrictEqual(value, values[0])) ? values[0] : undefined;
  const networks = entry.networks.map((network, index) => {
    if (Object.values(subnet(network)).some(Boolean)) return network;
    return { ...agreed(others.map(({ networks: { [index]: theirs } }) => theirs && subnet(theirs))), ...network };
  });
  const persistentDisks = entry.persistentDisks ?? agreed(others.map((other) => other.persistentDisks));
  return { ...entry, networks, ...(persistentDisks && { persistentDisks }) };
}

export function checkEntryChange(present: HcsEntry, wanted: HcsEntry, configPool: unknown): string | undefined {
  const addressing = ({ networks }: HcsEntry) => networks.map((network) => [network.ipAddress, subnet(network)]);
  if (isUsed(present, configPool) && !isDeepStrictEqual(addressing(present), addressing(wanted)))
    return `A machine is using the entry ${present.hostname}, so its networks cannot change. Add a new entry instead.`;
  const fixedPart = (disk: object) => ['slot', 'size', 'type', 'mountPath'].map((key) => valueAt(disk, key));
  const isKept = (disk: object) =>
    wanted.persistentDisks?.some((other) => isDeepStrictEqual(fixedPart(disk), fixedPart(other)));
  if ((present.persistentDisks ?? []).every(isKept)) return undefined;
  return `The persistent disks of ${present.hostname} cannot be changed or removed. Keep them as they are; you can add more.`;
}
