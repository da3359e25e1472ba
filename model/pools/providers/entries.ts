// Rules about entries that hold for every provider.

import type { Node } from '../../kubernetes/objects.js';
import { count } from '../../util/text.js';
import type { Entry, Provider } from './provider.js';

/**
 * Adds the wanted entries to those of a configuration pool, and replaces those with the same host name.
 * It never removes one, because that would delete its persistent disks or take the address from a running machine.
 */
export function mergeEntries(provider: Provider, configPool: unknown, wanted: Entry[]) {
  const present = provider.listEntries(configPool);
  const findIn = (entries: Entry[], { hostname }: Entry) => entries.find((entry) => entry.hostname === hostname);
  const added = wanted.filter((entry) => !findIn(present, entry));
  return {
    entries: [...present.map((entry) => findIn(wanted, entry) ?? entry), ...added],
    added,
    unlisted: present.filter((entry) => !findIn(wanted, entry)).map(({ hostname }) => hostname),
    errors: present.flatMap((one) => provider.checkEntryChange(one, findIn(wanted, one) ?? one, configPool) ?? []),
  };
}

/** A node is named after the first label of its entry's host name. */
const nameAndAddresses = ({ hostname, networks }: Entry) => [
  hostname.replace(/\..*/, ''),
  ...networks.map(({ ipAddress }) => ipAddress),
];

function conflicts(added: Entry[], owner: string, taken: string[]): string[] {
  return added.flatMap((entry) =>
    nameAndAddresses(entry)
      .filter((value) => taken.includes(value))
      .map((value) => `The entry ${entry.hostname} has ${value}, which ${owner} already uses. Choose another.`),
  );
}

/** Returns a sentence for each name or address of the new entries that this Node already has. */
export function conflictsWithNode(added: Entry[], { metadata: { name }, status }: Node): string[] {
  return conflicts(added, `Node ${name}`, [name, ...(status?.addresses ?? []).map(({ address }) => address)]);
}

/** Returns a sentence for each name or address of the new entries that another configuration pool already lists. */
export function conflictsWithConfigPool(provider: Provider, added: Entry[], other: { metadata: { name: string } }) {
  const taken = provider.listEntries(other).flatMap(nameAndAddresses);
  return conflicts(added, `${provider.configPoolKind} ${other.metadata.name}`, taken);
}

/** Says how many entries are missing, in words that follow the configuration pool's name. */
export function describeShortage(entries: number, replicas: number, surge: number, ofOthers = 0): string | undefined {
  const missing = replicas + surge + ofOthers - entries;
  if (missing <= 0) return undefined;
  const needs = [count(replicas, 'replica')];
  if (surge > 0) needs.push(`a surge of ${surge}`);
  if (ofOthers > 0) needs.push(`${ofOthers} for other deployments`);
  return `has ${entries} ${entries === 1 ? 'entry' : 'entries'}, too few for ${needs.join(' plus ')}; add ${missing} more`;
}
