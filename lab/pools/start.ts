import { mkdirSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { Kube } from '../../clients/kube/client.js';
import { apply, namespace } from '../cluster/apply.js';
import { ControlPlane } from '../cluster/control-plane.js';
import { applyDefinitions } from '../cluster/definitions.js';
import { installCasement, installPoolsRbac, workerToken } from '../cluster/install.js';
import { labPaths } from '../paths.js';
import { Children } from '../util/children.js';
import type { Lifetime } from '../util/lifetime.js';
import { together } from '../util/waiting.js';
import { runPoolControllers } from './controllers/index.js';
import { World } from './controllers/world.js';
import { poolDefinitions } from './definitions.js';
import { installCluster } from './install.js';
import { POOL_NAMESPACE, type ApiVersion } from './kinds.js';
import type { Servers } from './servers.js';
import { startWebhook } from './webhook.js';

export interface PoolOptions {
  /** The one version of Cluster API's kinds that is served. Default v1beta1. */
  apiVersion?: ApiVersion;
  /** Keep the pools' objects in a second control plane. */
  separateManagement?: boolean;
}

/** The field `pools` of lab.json. The kubeconfigs are for the cluster that holds the pools' objects. */
export interface PoolsInfo {
  apiVersion: ApiVersion;
  controlPlaneVersion: string;
  kubeconfig: string;
  workerKubeconfig: string;
}

export interface Pools {
  info: PoolsInfo;
  management: Kube;
  servers: Servers;
}

interface Cluster {
  kube: Kube;
  adminKubeconfig: string;
  workerKubeconfig: string;
}

/**
 * Starts the pools' stand-ins. The nodes' cluster is passed as a promise, so that a second control plane can start at
 * the same time.
 */
export async function startPools(
  dir: string,
  { apiVersion = 'v1beta1', separateManagement = false }: PoolOptions,
  starting: Promise<Cluster & { server: string }>,
  lifetime: Lifetime,
): Promise<Pools> {
  const [workload, management] = await together([
    starting,
    separateManagement ? startManagement(dir, lifetime) : starting,
  ]);
  const { kube } = management;
  const [version] = await together([
    workload.kube.version(),
    applyDefinitions(kube, poolDefinitions(apiVersion, process.env.CASEMENT_LAB_CRDS)),
    ...[...new Set([kube, workload.kube])].map(grantAccess),
  ]);
  const adminKubeconfig = readFileSync(workload.adminKubeconfig, 'utf8');
  await together([
    startWebhook(kube, apiVersion, lifetime),
    installCluster(kube, apiVersion, { server: workload.server, version, adminKubeconfig }),
  ]);

  const world = new World({ dir, kube: workload.kube, signal: lifetime.signal, log: 'pools.log' }, kube, apiVersion);
  const controllers = runPoolControllers(world);
  lifetime.defer(() => controllers);
  const files = { kubeconfig: management.adminKubeconfig, workerKubeconfig: management.workerKubeconfig };
  return { info: { apiVersion, controlPlaneVersion: version, ...files }, management: kube, servers: world.servers };
}

async function grantAccess(kube: Kube): Promise<void> {
  await apply(kube, [namespace(POOL_NAMESPACE)]);
  await installPoolsRbac(kube);
}

/** Starts a management cluster. It has only etcd and an API server, because no pods run there. */
async function startManagement(dir: string, lifetime: Lifetime): Promise<Cluster> {
  const paths = labPaths(dir);
  const own = { cluster: path.join(paths.cluster, 'management'), logs: path.join(paths.logs, 'management') };
  for (const folder of Object.values(own)) mkdirSync(folder);
  const children = new Children(own.logs, lifetime.signal);
  lifetime.defer(() => children.killAll());
  const plane = await ControlPlane.prepare(children, { ...paths, ...own });
  const kube = Kube.load(plane.adminKubeconfig);
  lifetime.defer(() => kube.close());
  await plane.startApiServer(kube);
  await installCasement(kube, 'none');
  const workerKubeconfig = plane.writeKubeconfig('worker', { token: await workerToken(kube) });
  return { kube, adminKubeconfig: plane.adminKubeconfig, workerKubeconfig };
}
