// A configuration pool's entries: which are free, how they may change, and whether there are enough.

import { isDeepStrictEqual } from 'node:util';
import type { Node } from '../../../kubernetes/objects.js';
import { count } from '../../../util/text.js';
import { listAt, textAt, valueAt } from '../../fields.js';
import { CONFIG_POOL_KIND, type Entry } from './rules.js';

export const entriesOf = (configPool: unknown) => listAt(configPool, 'spec.configs') as Entry[];

const takenNames = (configPool: unknown) =>
  listAt(configPool, 'status.usedConfigs').map((used) => textAt(used, 'hostname'));

export function freeEntriesOf(configPool: unknown): Entry[] {
  return entriesOf(configPool).filter(({ hostname }) => !takenNames(configPool).includes(hostname));
}

/** Such a disk blocks the deletion of its machine. */
export function diskErrorsOf(configPool: unknown): string[] {
  return listAt(configPool, 'status.persistentDiskStatus')
    .filter((disk) => textAt(disk, 'phase') === 'Error')
    .map(
      (disk) =>
        `A persistent disk of ${textAt(disk, 'hostname') ?? ''} is in error: ${textAt(disk, 'lastError') ?? 'no cause is given'}.`,
    );
}

const subnetOf = ({ subnetName, subenetName, subnetId }: Entry['networks'][number]) =>
  subnetId === undefined ? { subnetName: subnetName ?? subenetName } : { subnetId };

/** Fills in what all the pool's entries agree on. */
export function likeTheOthers(entry: Entry, configPool: unknown): Entry {
  const others = entriesOf(configPool);
  const agreed = <T>(values: T[]) =>
    values.every((value) => isDeepStrictEqual(value, values[0])) ? values[0] : undefined;
  const networks = entry.networks.map((network, index) => {
    if (Object.values(subnetOf(network)).some(Boolean)) return network;
    return { ...agreed(others.map(({ networks: { [index]: theirs } }) => theirs && subnetOf(theirs))), ...network };
  });
  const persistentDisks = entry.persistentDisks ?? agreed(others.map((other) => other.persistentDisks));
  return { ...entry, networks, ...(persistentDisks && { persistentDisks }) };
}

function refusalToChange(present: Entry, wanted: Entry, configPool: unknown): string[] {
  const placeOf = ({ networks }: Entry) => networks.map((network) => [network.ipAddress, subnetOf(network)]);
  if (takenNames(configPool).includes(present.hostname) && !isDeepStrictEqual(placeOf(present), placeOf(wanted))) {
    return [
      `A machine is using the entry ${present.hostname}, so its networks cannot change. Add a new entry instead.`,
    ];
  }
  const fixedPart = (disk: object) => ['slot', 'size', 'type', 'mountPath'].map((key) => valueAt(disk, key));
  const isKept = (disk: object) =>
    wanted.persistentDisks?.some((other) => isDeepStrictEqual(fixedPart(disk), fixedPart(other)));
  return (present.persistentDisks ?? []).every(isKept)
    ? []
    : [`The persistent disks of ${present.hostname} can only be added to.`];
}

/** No entry is ever dropped: that would delete its persistent disks, or take the address from a running machine. */
export function mergeEntries(configPool: unknown, wanted: Entry[]) {
  const present = entriesOf(configPool);
  const namesake = (entries: Entry[], { hostname }: Entry) => entries.find((entry) => entry.hostname === hostname);
  const added = wanted.filter((entry) => !namesake(present, entry));
  return {
    entries: [...present.map((entry) => namesake(wanted, entry) ?? entry), ...added],
    added,
    unlisted: present.filter((entry) => !namesake(wanted, entry)),
    refusals: present.flatMap((entry) => refusalToChange(entry, namesake(wanted, entry) ?? entry, configPool)),
  };
}

const marksOf = ({ hostname, networks }: Entry) => [
  hostname.replace(/\..*/, ''),
  ...networks.map(({ ipAddress }) => ipAddress),
];

function clashes(added: Entry[], owner: string, taken: string[]): string[] {
  return added.flatMap((entry) =>
    marksOf(entry)
      .filter((mark) => taken.includes(mark))
      .map((mark) => `The entry ${entry.hostname} has ${mark}, which ${owner} already uses.`),
  );
}

export function clashesWithNode(added: Entry[], { metadata: { name }, status }: Node): string[] {
  return clashes(added, `Node ${name}`, [name, ...(status?.addresses ?? []).map(({ address }) => address)]);
}

export function clashesWithConfigPool(added: Entry[], other: { metadata: { name: string } }): string[] {
  return clashes(added, `${CONFIG_POOL_KIND} ${other.metadata.name}`, entriesOf(other).flatMap(marksOf));
}

export interface Demand {
  replicas: number;
  surge: number;
  /** What other deployments need of the same configuration pool. */
  others?: number;
}

export function shortageOf(entries: number, { replicas, surge, others = 0 }: Demand): string | undefined {
  const lacking = replicas + surge + others - entries;
  if (lacking <= 0) return undefined;
  const needs = [
    count(replicas, 'replica'),
    surge > 0 && `a surge of ${surge}`,
    others > 0 && `${others} for other deployments`,
  ];
  const listed = entries === 1 ? '1 entry' : `${entries} entries`;
  return `has ${listed}, too few for ${needs.filter(Boolean).join(' plus ')}; add ${lacking} more`;
}
