import path from 'node:path';
import { Kube } from '../clients/kube/client.js';
import { runCloudController } from './cloud/controller.js';
import type { Platform } from './cloud/platforms.js';
import { ApiProxy } from './cluster/api-proxy.js';
import { apply } from './cluster/apply.js';
import { auditLogFile, CONTROL_PLANE_TOOLS, ControlPlane } from './cluster/control-plane.js';
import { createFleet, installCasement, installOpenShiftRbac, workerToken } from './cluster/install.js';
import { kubeadmObjects } from './cluster/kubeadm.js';
import type { Endpoint } from './cluster/kubeconfig.js';
import { podNetworkObjects } from './cluster/pod-network.js';
import { Temporal } from './cluster/temporal.js';
import { serveControl } from './control/control.js';
import { type FaultTargets, inflictFault } from './control/faults.js';
import { claimFolder, publishInfo, releaseFolder, type LabInfo } from './control/folder.js';
import { startPowerShell, type PowerShell } from './host/index.js';
import { newSshKey } from './host/ssh-key.js';
import { Hosts, swapAddresses, variedProfile, type LabHost, type LabProfile } from './hosts.js';
import { CLUSTER, NAMESPACE } from './names.js';
import { runOpenShift } from './openshift/controllers/index.js';
import { installOpenShift, type OpenShiftOptions } from './openshift/install.js';
import { labPaths, tool } from './paths.js';
import type { Servers } from './pools/servers.js';
import { startPools, type PoolOptions, type PoolsInfo } from './pools/start.js';
import { addRelease, defaultReleases, RELEASES, withPayload } from './releases/releases.js';
import { Children, type Child } from './util/children.js';
import { Lifetime } from './util/lifetime.js';
import { freePort } from './util/ports.js';
import { together } from './util/waiting.js';
import { EngineProcesses, type WorkerOptions } from './worker.js';

export interface LabOptions {
  dir: string;
  /** A count gives varied hosts; a list gives plain ones, changed as it says. Default 3. */
  hosts?: number | readonly LabProfile[];
  /** Where the hosts run. Default none. */
  platform?: Platform;
  /** Default kubernetes. */
  distribution?: 'kubernetes' | 'openshift';
  openshift?: OpenShiftOptions;
  /** Adds Cluster API, Huawei Cloud Stack and their Linux nodes. */
  pools?: PoolOptions;
  /** Start a worker. Default true. */
  engine?: boolean;
  /** Install the CNI and kube-proxy DaemonSets. Default true. */
  podNetwork?: boolean;
  /** Keep Temporal's history in a file, which `restartTemporal` needs. It halves Temporal's speed. */
  temporalOnDisk?: boolean;
  /** Serve watches of Nodes and pods from etcd, so that a judge misses nothing when the API server restarts. */
  resumableWatches?: boolean;
  /** The fleet's `rollout.probation`. Default 10s. */
  probation?: string;
  /** How long a silent node stays Ready. */
  nodeGraceSeconds?: number;
  /** One that is already warm, and that the lab leaves running. By default it starts its own. */
  powershell?: PowerShell;
  /** Abandons the start, or stops the lab. */
  signal?: AbortSignal;
}

export type ProxiedApi = ApiProxy & { env: { KUBECONFIG: string } };

export interface Lab extends FaultTargets {
  readonly dir: string;
  readonly info: LabInfo & { pools?: PoolsInfo };
  /** The cluster's administrator. */
  readonly kube: Kube;
  /** The administrator of the cluster that holds the pools' objects. It is `kube` unless that cluster is separate. */
  readonly management: Kube;
  /** The pools' virtual machines. */
  readonly servers: Servers | undefined;
  /** Every worker started so far, the engine's first. */
  readonly workers: readonly Child[];
  readonly privateKey: string;
  readonly publicKey: string;
  readonly auditLog: string;
  /** Aborts when the lab begins to stop. */
  readonly signal: AbortSignal;
  /** Resolves when the lab has stopped, whoever asked. */
  readonly stopped: Promise<void>;
  addHost(profile?: LabProfile): Promise<LabHost>;
  startWorker(options?: WorkerOptions): Promise<Child>;
  startBridge(options?: WorkerOptions): Promise<Child>;
  /** A worker or bridge that is started with the proxy's `env` reaches the API server through it. */
  startApiProxy(): Promise<ProxiedApi>;
  stop(): Promise<void>;
}

/** Resolves when everything is ready. If it rejects, nothing is left running. */
export async function startLab(options: LabOptions): Promise<Lab> {
  for (const name of [...CONTROL_PLANE_TOOLS, 'temporal', 'pwsh']) tool(name);
  const lifetime = new Lifetime(options.signal);
  return lifetime.begin(async () => {
    const lab = await assemble({ ...options, dir: path.resolve(options.dir) }, lifetime);
    if (options.engine ?? true) await lab.startWorker();
    return lab;
  });
}

async function assemble(options: LabOptions, lifetime: Lifetime): Promise<Lab> {
  const { dir } = options;
  const paths = labPaths(dir);
  let lab: Lab | undefined = undefined;
  await takeFolder(dir, lifetime, () => lab);

  const children = new Children(paths.logs, lifetime.signal);
  lifetime.defer(() => children.killAll());
  const access = { ...newSshKey(), port: await freePort() };
  const starting = startCluster(options, access, children, lifetime);
  const [cluster, pools, temporal, hosts] = await together([
    starting,
    options.pools && startPools(dir, options.pools, starting, lifetime),
    Temporal.start(children, paths, { onDisk: options.temporalOnDisk }),
    startHosts(options, access, lifetime),
  ]);

  const env = { TEMPORAL_ADDRESS: temporal.address, CASEMENT_CLUSTER: CLUSTER, CASEMENT_NAMESPACE: NAMESPACE };
  const info: Lab['info'] = {
    env: { KUBECONFIG: cluster.adminKubeconfig, ...env },
    workerEnv: { KUBECONFIG: cluster.workerKubeconfig, ...env },
    uiUrl: temporal.uiUrl,
    releases: { current: RELEASES.current.name, next: RELEASES.next.name, broken: RELEASES.broken.name },
    hosts: hosts.all.map(describeHost),
    ...(pools && { pools: pools.info }),
  };
  publishInfo(dir, info);

  const engine = new EngineProcesses(children, { ...info.workerEnv, XDG_CACHE_HOME: paths.cache });
  const publishHosts = () => publishInfo(dir, Object.assign(info, { hosts: hosts.all.map(describeHost) }));
  lab = {
    dir,
    info,
    kube: cluster.kube,
    management: pools ? pools.management : cluster.kube,
    servers: pools?.servers,
    hosts: hosts.all,
    workers: engine.started.worker,
    privateKey: access.privateKey,
    publicKey: access.publicKey,
    auditLog: auditLogFile(paths),
    signal: lifetime.signal,
    stopped: lifetime.ended,
    stop: () => lifetime.end(),
    async addHost(profile) {
      const host = await hosts.add(profile);
      publishHosts();
      return host;
    },
    async swapAddresses(one, other) {
      await swapAddresses(one, other);
      publishHosts();
    },
    startWorker: (options) => engine.start('worker', options),
    startBridge: (options) => engine.start('bridge', options),
    startApiProxy: cluster.startProxy,
    restartApiServer: cluster.restart,
    restartTemporal: () => temporal.restart(),
    replaceTemporal: () => temporal.replace(),
  };
  const cloudController = runCloudController(lab, options.platform ?? 'none');
  lifetime.defer(() => cloudController);
  if (options.distribution === 'openshift') {
    const controllers = runOpenShift(lab, options.platform ?? 'none');
    lifetime.defer(() => controllers);
  }
  return lab;
}

async function takeFolder(dir: string, lifetime: Lifetime, running: () => Lab | undefined): Promise<void> {
  const control = await serveControl(async (request) => {
    if (request.action === 'down') await lifetime.end();
    if (request.action === 'fault') await inflictFault(running(), request);
  });
  lifetime.defer(control.close);
  await claimFolder(dir, control.contact);
  lifetime.defer(() => releaseFolder(dir));
}

interface SshAccess {
  privateKey: string;
  publicKey: string;
  port: number;
}

async function startCluster(options: LabOptions, access: SshAccess, children: Children, lifetime: Lifetime) {
  const { dir } = options;
  const plane = await ControlPlane.prepare(children, labPaths(dir), options);
  const kube = Kube.load(plane.adminKubeconfig);
  lifetime.defer(() => kube.close());
  await plane.startApiServer(kube, options);

  await together([plane.startControllers(kube), populate(kube, plane.endpoint, options, access)]);
  const worker = { token: await workerToken(kube) };
  return {
    kube,
    server: plane.endpoint.server,
    adminKubeconfig: plane.adminKubeconfig,
    workerKubeconfig: plane.writeKubeconfig('worker', worker),
    restart: () => plane.restartApiServer(kube),
    startProxy: async (): Promise<ProxiedApi> => {
      const proxy = await ApiProxy.start(plane.endpoint, plane.servingCertificate());
      lifetime.defer(() => proxy.close());
      const KUBECONFIG = plane.writeKubeconfig(`proxy-${new URL(proxy.url).port}`, worker, proxy.url);
      return Object.assign(proxy, { env: { KUBECONFIG } });
    },
  };
}

async function populate(kube: Kube, endpoint: Endpoint, options: LabOptions, access: SshAccess): Promise<void> {
  const { dir, podNetwork = true, platform = 'none', probation = '10s' } = options;
  const onOpenShift = options.distribution === 'openshift';
  await together([
    installCasement(kube, platform),
    onOpenShift
      ? installOpenShift(kube, { ...options.openshift, platform, endpoint })
      : apply(kube, [...kubeadmObjects(endpoint), ...(podNetwork ? podNetworkObjects() : [])]),
  ]);
  await together([
    onOpenShift && installOpenShiftRbac(kube),
    ...defaultReleases(platform).map((recipe) => addRelease({ dir, kube }, onOpenShift ? withPayload(recipe) : recipe)),
    // On OpenShift the cluster itself says which platform it is on.
    createFleet(kube, {
      ...access,
      probation,
      platform: onOpenShift ? 'none' : platform,
      release: RELEASES.current.name,
    }),
  ]);
}

async function startHosts(
  { dir, hosts: wanted = 3, platform = 'none', powershell: given }: LabOptions,
  access: SshAccess,
  lifetime: Lifetime,
) {
  const paths = labPaths(dir);
  const powershell = given ?? whenNeeded(() => startPowerShell({ pwsh: tool('pwsh'), dir: paths.powershell }));
  if (!given) lifetime.defer(() => powershell.stop());
  const hosts = new Hosts({
    folder: paths.hosts,
    port: access.port,
    publicKey: access.publicKey,
    powershell,
    platform,
  });
  lifetime.defer(() => hosts.stop());
  const profiles =
    typeof wanted === 'number' ? Array.from({ length: wanted }, (_, at) => variedProfile(at + 1)) : wanted;
  for (const profile of profiles) {
    lifetime.signal.throwIfAborted();
    await hosts.add(profile);
  }
  return hosts;
}

/** A lab with no Windows host runs no PowerShell. */
function whenNeeded(start: () => Promise<PowerShell>): PowerShell {
  let started: Promise<PowerShell> | undefined;
  return {
    share: async (folder) => (await (started ??= start())).share(folder),
    run: async (order, caller) => (await (started ??= start())).run(order, caller),
    stop: async () => (await started?.catch(() => undefined))?.stop(),
  };
}

function describeHost({ address, port, username, nodeName, drive, log }: LabHost) {
  return { address, port, username, nodeName, drive, log };
}
