// Detects a worker of Casement 0.1 by what it leaves in a cluster, because it does not register the cluster it serves.

import { FleetStatusSchema } from '../../model/api/fleet.js';
import { FLEET_NAME } from '../../model/contract/names.js';
import { POOLS_CONFIG_MAP } from '../../model/contract/pools.js';
import { ConfigMaps, Leases, Pods, WindowsFleets } from '../kube/resources.js';
import type { Cluster } from './cluster.js';
import { Registration } from './registration.js';
import { SLOTS_LEASE } from './slots.js';

/** The status fields that only a worker writes. The CRD's defaults and a pause command write others. */
const ReportSchema = FleetStatusSchema.pick({ hosts: true, reason: true, problems: true });

/**
 * Reports whether a worker has ever served this cluster. `identities` are those of the workers that poll Temporal. The
 * SDK formats them as PID@HOSTNAME, and a pod's hostname is its name.
 */
export async function hasHadWorker({ kube, namespace }: Cluster, identities: string[]): Promise<boolean> {
  if (await new Registration(kube, namespace).name()) return true;
  const hostnames = identities.flatMap((identity) => /^\d+@([a-z0-9][a-z0-9.-]*)$/.exec(identity)?.[1] ?? []);
  const [fleet, ...traces] = await Promise.all([
    kube.of(WindowsFleets, namespace).get(FLEET_NAME),
    kube.of(ConfigMaps, namespace).get(POOLS_CONFIG_MAP),
    kube.of(Leases, namespace).get(SLOTS_LEASE),
    ...hostnames.map((name) => kube.of(Pods, namespace).get(name)),
  ]);
  return traces.some(Boolean) || Object.keys(ReportSchema.safeParse(fleet?.status).data ?? {}).length > 0;
}
