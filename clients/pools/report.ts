import { poolHolder, type PoolRef } from '../../model/contract/pools.js';
import { keepsSlot } from '../../model/pools/record.js';
import { reportPool, type PoolReport } from '../../model/pools/status/report.js';
import type { Pools } from './pools.js';

export async function readReport(pools: Pools, ref: PoolRef): Promise<PoolReport> {
  const pool = await pools.get(ref);
  const [resources, record, holders] = await Promise.all([
    pools.machineResources(ref, pool, pool.revision),
    pools.records.get(ref),
    pools.cluster.slots.holders(),
  ]);
  const holdsSlot = holders.includes(poolHolder(ref)) && keepsSlot(await pools.records.find(ref));
  return reportPool(ref, pool, resources, { record, holdsSlot });
}
