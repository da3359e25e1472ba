import { checkVersionSkew, midRolloutError } from '../../../model/pools/cluster-api/preflight.js';
import { finalBounds } from '../../../model/pools/cluster-api/strategy.js';
import type { Manifest } from '../../../model/pools/fields.js';
import type { PoolInput } from '../../../model/pools/inputs.js';
import {
  diskErrors,
  entryShortages,
  missingObjects,
  providerFor,
  type MachineResources,
} from '../../../model/pools/moves/machine-resources.js';
import { activeMembers, isMidRollout, type Pool } from '../../../model/pools/pool.js';
import type { Entry } from '../../../model/pools/providers/provider.js';
import { PoolOptionsSchema, withReplicasAt, type PoolOperation } from '../../../model/pools/record.js';
import { count, listSome } from '../../../model/util/text.js';
import type { PoolChange } from './change.js';

async function addEntries(
  change: PoolChange,
  resources: MachineResources,
  entries: Entry[],
): Promise<Manifest | undefined> {
  const { configPool } = resources;
  if (entries.length === 0) return configPool;
  const provider = providerFor(resources);
  if (provider && configPool) {
    const completed = entries.map((entry) => provider.completeEntry(entry, configPool));
    return change.planEntries(provider, configPool, configPool, completed);
  }
  change.refuse(`${change.ref.pool} has no configuration pool to add entries to. Leave out --entry.`);
  return undefined;
}

/** Returns the UIDs of the named machines. A name may be that of a Machine or of its Node. */
function findMachines(change: PoolChange, pool: Pool, names: string[]): string[] {
  const living = activeMembers(pool);
  const uids = names.flatMap((name) => {
    const member = living.find((one) => one.name === name) ?? living.find(({ node }) => node?.metadata.name === name);
    const known =
      listSome(
        living.map((one) => one.name),
        8,
      ) || 'none';
    if (!member)
      change.refuse({
        reason: 'UnknownMachine',
        message: `${pool.name} has no machine or node ${name}. It has ${known}.`,
      });
    return member?.uid ?? [];
  });
  return [...new Set(uids)];
}

/** Plans the change from the pool's replicas to this number. */
export async function resize(
  change: PoolChange,
  pool: Pool,
  resources: MachineResources,
  replicas: number,
): Promise<void> {
  if (replicas > pool.replicas) {
    change.refuse(
      checkVersionSkew(pool.deployment, resources.revision, resources.controlPlane),
      ...missingObjects(resources),
    );
    change.plan.push(`Raise replicas from ${pool.replicas} to ${replicas}`);
  } else if (replicas < pool.replicas) {
    change.refuse(...diskErrors(resources));
    change.plan.push(`Remove ${count(pool.replicas - replicas, 'machine')}, one at a time`);
    await change.warnAboutDataLoss(pool);
  }
}

export async function planScale(change: PoolChange, input: PoolInput<'scale'>): Promise<PoolOperation> {
  const { pools, ref } = change;
  const pool = await pools.get(ref);
  await change.checkPool(pool);
  const resources = await pools.machineResources(ref, pool, pool.revision);
  const remove = findMachines(change, pool, input.machines ?? []);
  const { replicas = pool.replicas - remove.length } = input;
  if (remove.length > Math.max(0, pool.replicas - replicas)) {
    change.refuse(
      `Going from ${pool.replicas} to ${replicas} replicas does not remove ${count(remove.length, 'machine')}. Lower --replicas, or name fewer machines.`,
    );
  }
  const configPool = await addEntries(change, resources, input.entries ?? []);
  if (replicas > pool.replicas)
    change.refuse(
      ...entryShortages({ ...resources, configPool }, replicas, finalBounds({ ...pool, replicas }).maxSurge),
    );
  if (replicas < pool.replicas && isMidRollout(pool)) change.refuse(midRolloutError(pool));
  await resize(change, pool, resources, replicas);
  const options = PoolOptionsSchema.parse(input);
  const operation: PoolOperation = {
    action: 'scale',
    uid: pool.deployment.metadata.uid,
    replicas,
    remove,
    awaitsNodes: replicas >= pool.replicas,
    options,
  };
  return withReplicasAt(operation, pool.replicas);
}
