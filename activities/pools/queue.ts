// The pools' side of the mutex.

import type { Cluster } from '../../clients/cluster/cluster.js';
import { PoolRecords } from '../../clients/pools/records.js';
import { poolHolder, type PoolRef } from '../../model/contract/pools.js';
import type { PoolSlotRequest } from '../../model/contract/slots.js';
import { keepsSlot } from '../../model/pools/record.js';
import { poolSlotWaitReason } from '../../model/pools/schedule.js';
import type { FleetSnapshot } from '../../model/reconcile/fleet-config.js';

const poolRecords = ({ kube, namespace }: Cluster) => new PoolRecords(kube, namespace);

/** Returns the pools' requests that can be granted now. A pool that must wait asks again later. */
export async function eligiblePools(cluster: Cluster, requests: PoolSlotRequest[], snapshot: FleetSnapshot) {
  if (requests.length === 0) return [];
  const pools = await poolRecords(cluster).list();
  return requests.filter((request) => {
    const record = pools.find(({ ref }) => poolHolder(ref) === poolHolder(request))?.record;
    return record?.queued && record.run?.runId === request.runId && !poolSlotWaitReason(record, snapshot);
  });
}

export const poolKeepsSlot = async (cluster: Cluster, ref: PoolRef) => keepsSlot(await poolRecords(cluster).find(ref));
