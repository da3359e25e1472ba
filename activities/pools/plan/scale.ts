import { midRollout, skewOf } from '../../../model/pools/cluster-api/preflight.js';
import { ownBoundsOf } from '../../../model/pools/cluster-api/strategy.js';
import type { Manifest } from '../../../model/pools/fields.js';
import type { PoolInput } from '../../../model/pools/inputs.js';
import {
  diskFaultsOf,
  missingOf,
  providerFor,
  shortagesOf,
  type Supply,
} from '../../../model/pools/moves/machine-resources.js';
import { isMidRollout, livingOf, type Pool } from '../../../model/pools/pool.js';
import type { Entry } from '../../../model/pools/providers/provider.js';
import { OptionsSchema, withReplicasAt, type Operation } from '../../../model/pools/record.js';
import { count, listSome } from '../../../model/util/text.js';
import type { Change } from './change.js';

async function addEntries(change: Change, supply: Supply, entries: Entry[]): Promise<Manifest | undefined> {
  const { configPool } = supply;
  if (entries.length === 0) return configPool;
  const provider = providerFor(supply);
  if (provider && configPool) {
    const completed = entries.map((entry) => provider.completeEntry(entry, configPool));
    return change.extend(provider, configPool, configPool, completed);
  }
  change.refuse(`${change.ref.pool} has no configuration pool to add entries to. Leave out --entry.`);
  return undefined;
}

/** Returns the UIDs of the named machines. A name may be that of a Machine or of its Node. */
function findMachines(change: Change, pool: Pool, names: string[]): string[] {
  const living = livingOf(pool);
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
export async function resize(change: Change, pool: Pool, supply: Supply, replicas: number): Promise<void> {
  if (replicas > pool.replicas) {
    change.refuse(skewOf(pool.deployment, supply.revision, supply.plane), ...missingOf(supply));
    change.plan.push(`Raise replicas from ${pool.replicas} to ${replicas}`);
  } else if (replicas < pool.replicas) {
    change.refuse(...diskFaultsOf(supply));
    change.plan.push(`Remove ${count(pool.replicas - replicas, 'machine')}, one at a time`);
    await change.warnOfLoss(pool);
  }
}

export async function planScale(change: Change, input: PoolInput<'scale'>): Promise<Operation> {
  const { pools, ref } = change;
  const pool = await pools.get(ref);
  await change.admit(pool);
  const supply = await pools.supply(ref, pool, pool.revision);
  const remove = findMachines(change, pool, input.machines ?? []);
  const { replicas = pool.replicas - remove.length } = input;
  if (remove.length > Math.max(0, pool.replicas - replicas)) {
    change.refuse(
      `Going from ${pool.replicas} to ${replicas} replicas does not remove ${count(remove.length, 'machine')}. Lower --replicas, or name fewer machines.`,
    );
  }
  const configPool = await addEntries(change, supply, input.entries ?? []);
  if (replicas > pool.replicas)
    change.refuse(...shortagesOf({ ...supply, configPool }, replicas, ownBoundsOf({ ...pool, replicas }).maxSurge));
  if (replicas < pool.replicas && isMidRollout(pool)) change.refuse(midRollout(pool));
  await resize(change, pool, supply, replicas);
  const options = OptionsSchema.parse(input);
  const operation: Operation = {
    action: 'scale',
    uid: pool.deployment.metadata.uid,
    replicas,
    remove,
    awaitsNodes: replicas >= pool.replicas,
    options,
  };
  return withReplicasAt(operation, pool.replicas);
}
