// Huawei Cloud Stack's provider, as its manual describes it.

import type { Controller } from '../../controllers/loop.js';
import type { ConfigPool, Disk, HcsMachine, Machine, PoolEntry } from '../objects.js';
import type { Order, Problem, Provider } from './provider.js';
import type { World } from './world.js';

type Claims = { hostname: string; machineRef: string }[];

const entryClaims = ({ status }: ConfigPool): Claims => status?.usedConfigs ?? [];
const listEntries = ({ spec }: ConfigPool) => spec?.configs ?? [];
const isFree = (claims: Claims) => (entry: PoolEntry) => !claims.some(({ hostname }) => hostname === entry.hostname);

export function hcsProvider(world: World): Provider<HcsMachine> {
  const findConfigPool = async (object: HcsMachine) => {
    const name = object.spec?.configPoolRef?.name;
    return name ? world.beside(object, world.kinds.configPools).get(name) : undefined;
  };
  return {
    kind: world.kinds.hcsMachines,
    alsoOn: [world.kinds.configPools],
    async order(object, machine) {
      const { imageName = '', configPoolRef } = object.spec ?? {};
      const pool = await findConfigPool(object);
      const poolName = `HCSMachineConfigPool "${configPoolRef?.name ?? ''}"`;
      if (!pool) return { reason: 'ConfigPoolNotFound', message: `${poolName} does not exist` };
      const entry = await claim(world, pool, object.metadata.name);
      if (!entry) return { reason: 'NoAvailableConfig', message: `${poolName} has no available entry` };
      return orderFrom(imageName, entry, object, machine);
    },
    async free(object) {
      const { name } = object.metadata;
      const pool = await findConfigPool(object);
      if (!pool) return;
      const disks = pool.status?.persistentDiskStatus ?? [];
      if (disks.some(({ phase, ownerMachineName }) => phase === 'Error' && ownerMachineName === name)) {
        throw new Error('one of its persistent disks is in error');
      }
      const others = entryClaims(pool).filter(({ machineRef }) => machineRef !== name);
      await world.setStatus(pool, poolStatus(pool, others));
    },
  };
}

export function configPoolController(world: World): Controller<ConfigPool> {
  return {
    name: 'HCSMachineConfigPool',
    of: world.everywhere(world.kinds.configPools),
    async reconcile(pool) {
      await world.setStatus(pool, poolStatus(pool, entryClaims(pool)));
    },
  };
}

/** Reserves the first free entry, so that a replacement has the name and address of the machine before it. */
async function claim(world: World, pool: ConfigPool, machineRef: string): Promise<PoolEntry | undefined> {
  const claims = entryClaims(pool);
  const own = claims.find((other) => other.machineRef === machineRef);
  if (own) return listEntries(pool).find(({ hostname }) => hostname === own.hostname);
  const entry = listEntries(pool).find(isFree(claims));
  if (entry) await world.setStatus(pool, poolStatus(pool, [...claims, { hostname: entry.hostname, machineRef }]));
  return entry;
}

function orderFrom(image: string, entry: PoolEntry, { metadata }: HcsMachine, { spec }: Machine): Order | Problem {
  const ending = /[0-9]+\.[0-9]+\.[0-9]+$/.exec(image);
  if (!ending) return { reason: 'CreateError', message: `There is no image "${image}"`, terminal: true };
  const version = `v${ending[0]}`;
  const node = {
    name: entry.hostname.split('.', 1).join(''),
    address: entry.networks[0]?.ipAddress ?? '',
    providerID: `hcs://${spec.clusterName}/${metadata.name}`,
    version,
  };
  const message = `The server cannot join: image "${image}" has Kubernetes ${version}, not ${spec.version ?? 'none'}`;
  const joinProblem = version === spec.version ? undefined : { reason: 'JoinFailed', message };
  return { node, spec: { serverId: metadata.uid }, joinProblem };
}

function poolStatus(pool: ConfigPool, claims: Claims) {
  const entries = listEntries(pool);
  const disks = entries.flatMap((entry) => diskStatuses(entry, claims, pool.status?.persistentDiskStatus ?? []));
  return {
    totalCount: entries.length,
    availableCount: entries.filter(isFree(claims)).length,
    usedConfigs: claims.length > 0 ? claims : undefined,
    persistentDiskStatus: disks.length > 0 ? disks : undefined,
  };
}

/**
 * Returns the status of an entry's persistent disks. A disk is created with the entry's first machine, and outlives it.
 * A disk in error stays so until its status is edited.
 */
function diskStatuses({ hostname, persistentDisks = [] }: PoolEntry, claims: Claims, known: Disk[]): Disk[] {
  const ownerMachineName = claims.find((other) => other.hostname === hostname)?.machineRef;
  return persistentDisks.flatMap(({ slot }) => {
    const before = known.find((disk) => disk.hostname === hostname && disk.slot === slot);
    if (before?.phase === 'Error') return [before];
    if (ownerMachineName) return [{ hostname, slot, phase: 'Attached', ownerMachineName }];
    return before ? [{ hostname, slot, phase: 'Available' }] : [];
  });
}
