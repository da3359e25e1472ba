import path from 'node:path';
import { Kube } from '../clients/kube/client.js';
import { Children, type Child } from './children.js';
import { apply } from './cluster/apply.js';
import { auditLogOf, CONTROL_PLANE_TOOLS, ControlPlane } from './cluster/control-plane.js';
import { createFleet, installCasement, workerToken } from './cluster/install.js';
import { kubeadmObjects } from './cluster/kubeadm.js';
import { podNetworkObjects } from './cluster/pod-network.js';
import { startTemporal } from './cluster/temporal.js';
import { serveControl } from './control.js';
import { inflictFault } from './faults.js';
import { claimFolder, publishInfo, releaseFolder, type LabInfo } from './folder.js';
import { startPowerShell } from './host/index.js';
import { Hosts, newSshKey, variedProfile, type LabHost, type LabProfile } from './hosts.js';
import { Lifetime } from './lifetime.js';
import { CLUSTER, NAMESPACE } from './names.js';
import { labPaths, tool } from './paths.js';
import { freePort } from './ports.js';
import { addRelease, RELEASES } from './releases.js';
import { together } from './waiting.js';
import { startWorker, type WorkerOptions } from './worker.js';

export interface LabOptions {
  dir: string;
  /** A count gives varied hosts; a list gives plain ones, changed as it says. Default 3. */
  hosts?: number | readonly LabProfile[];
  /** Start a worker. Default true. */
  engine?: boolean;
  /** Install the CNI and kube-proxy DaemonSets. Default true. */
  podNetwork?: boolean;
  /** Abandons the start, or stops the lab. */
  signal?: AbortSignal;
}

export interface Lab {
  readonly dir: string;
  readonly info: LabInfo;
  /** The cluster's administrator. */
  readonly kube: Kube;
  readonly hosts: readonly LabHost[];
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
  let running: readonly LabHost[] = [];
  await takeFolder(dir, lifetime, () => running);

  const children = new Children(paths.logs, lifetime.signal);
  lifetime.defer(() => children.killAll());
  const access = { ...newSshKey(), port: await freePort() };
  const [cluster, temporal, hosts] = await together([
    startCluster(options, access, children, lifetime),
    startTemporal(children, paths),
    startHosts(options, access, lifetime),
  ]);
  running = hosts.all;

  const env = { TEMPORAL_ADDRESS: temporal.address, CASEMENT_CLUSTER: CLUSTER, CASEMENT_NAMESPACE: NAMESPACE };
  const info: LabInfo = {
    env: { KUBECONFIG: cluster.adminKubeconfig, ...env },
    workerEnv: { KUBECONFIG: cluster.workerKubeconfig, ...env },
    uiUrl: temporal.uiUrl,
    releases: { current: RELEASES.current.name, next: RELEASES.next.name, broken: RELEASES.broken.name },
    hosts: hosts.all.map(describeHost),
  };
  publishInfo(dir, info);

  const workers: Child[] = [];
  let workerCount = 0;
  return {
    dir,
    info,
    kube: cluster.kube,
    hosts: hosts.all,
    workers,
    privateKey: access.privateKey,
    publicKey: access.publicKey,
    auditLog: auditLogOf(paths),
    signal: lifetime.signal,
    stopped: lifetime.ended,
    stop: () => lifetime.end(),
    async addHost(profile) {
      const host = await hosts.add(profile);
      info.hosts.push(describeHost(host));
      publishInfo(dir, info);
      return host;
    },
    async startWorker({ args, env: extra } = {}) {
      const env = { ...info.workerEnv, XDG_CACHE_HOME: paths.cache, ...extra };
      const worker = await startWorker(children, `worker-${++workerCount}`, { args, env });
      workers.push(worker);
      return worker;
    },
  };
}

async function takeFolder(dir: string, lifetime: Lifetime, hosts: () => readonly LabHost[]): Promise<void> {
  const control = await serveControl(async (request) => {
    if (request.action === 'down') await lifetime.end();
    if (request.action === 'fault') await inflictFault(hosts(), request);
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
  const { dir, podNetwork = true } = options;
  const plane = await ControlPlane.prepare(children, labPaths(dir));
  const kube = Kube.load(plane.adminKubeconfig);
  lifetime.defer(() => kube.close());
  await plane.startApiServer(kube);

  const populate = async () => {
    await installCasement(kube);
    await apply(kube, [...kubeadmObjects(plane.endpoint), ...(podNetwork ? podNetworkObjects() : [])]);
    await together([
      ...Object.values(RELEASES).map((recipe) => addRelease({ dir, kube }, recipe)),
      createFleet(kube, { ...access, release: RELEASES.current.name }),
    ]);
  };
  await together([plane.startControllers(kube), populate()]);
  const workerKubeconfig = plane.writeKubeconfig('worker', { token: await workerToken(kube) });
  return { kube, adminKubeconfig: plane.adminKubeconfig, workerKubeconfig };
}

async function startHosts({ dir, hosts: wanted = 3 }: LabOptions, access: SshAccess, lifetime: Lifetime) {
  const paths = labPaths(dir);
  const powershell = await startPowerShell({ pwsh: tool('pwsh'), dir: paths.powershell });
  lifetime.defer(() => powershell.stop());
  const hosts = new Hosts({ folder: paths.hosts, port: access.port, publicKey: access.publicKey, powershell });
  lifetime.defer(() => hosts.stop());
  const profiles =
    typeof wanted === 'number' ? Array.from({ length: wanted }, (_, at) => variedProfile(at + 1)) : wanted;
  for (const profile of profiles) {
    lifetime.signal.throwIfAborted();
    await hosts.add(profile);
  }
  return hosts;
}

function describeHost({ address, port, username, nodeName, drive, log }: LabHost) {
  return { address, port, username, nodeName, drive, log };
}
