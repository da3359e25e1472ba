// What an administrator does to a cluster that runs Casement.

import type { Kube } from '../../clients/kube/client.js';
import { ConfigMaps, WindowsFleets } from '../../clients/kube/resources.js';
import { FLEET, INSTANCES, NAMESPACE } from '../names.js';

/** Hosts, each listed by address and user; or the ConfigMap's data itself. */
export type Entries = readonly { address: string; username: string }[] | Record<string, string>;

/** Makes windows-instances hold exactly these entries. */
export async function listHosts({ kube }: { kube: Kube }, entries: Entries): Promise<void> {
  const data = isHostList(entries)
    ? Object.fromEntries(entries.map(({ address, username }) => [address, `username=${username}`]))
    : entries;
  const configMaps = kube.of(ConfigMaps, NAMESPACE);
  const wanted = { metadata: { name: INSTANCES }, data };
  await ((await configMaps.get(INSTANCES)) ? configMaps.replace(wanted) : configMaps.create(wanted));
}

/** Merges into the fleet's spec; null removes a field. */
export async function patchFleet({ kube }: { kube: Kube }, spec: object): Promise<void> {
  await kube.of(WindowsFleets, NAMESPACE).patch(FLEET, { spec });
}

function isHostList(entries: Entries): entries is Extract<Entries, readonly unknown[]> {
  return Array.isArray(entries);
}
