// The pools' side of the mutex.

import type { Cluster } from '../../clients/cluster/cluster.js';
import { PoolRecords } from '../../clients/pools/records.js';
import { holderOf, poolOfHolder, type PoolRef } from '../../model/contract/pools.js';
import type { SlotRequest } from '../../model/contract/progress.js';
import { keepsSlot } from '../../model/pools/record.js';
import { poolObstacle, type Schedule } from '../../model/pools/schedule.js';

const recordsOf = ({ kube, namespace }: Cluster) => new PoolRecords(kube, namespace);

/** The pools' requests that could be granted now. One that could not asks again when it can. */
export async function eligiblePools(
  cluster: Cluster,
  queue: SlotRequest[],
  schedule: Schedule,
): Promise<SlotRequest[]> {
  if (!queue.some(({ host }) => poolOfHolder(host))) return [];
  const pools = await recordsOf(cluster).list();
  return queue.filter(({ host, runId }) =>
    pools.some(
      ({ ref, record }) =>
        holderOf(ref) === host && record.queued && record.run?.runId === runId && !poolObstacle(record, schedule),
    ),
  );
}

export const poolKeepsSlot = async (cluster: Cluster, ref: PoolRef) => keepsSlot(await recordsOf(cluster).find(ref));
