// kube-proxy as a Windows service. It carries no traffic, but knows whether it would.

import { Nodes, resource } from '../../../clients/kube/resources.js';
import type { Machine } from '../../host/program.js';
import { findIgnoringCase } from '../../host/text.js';
import { pause } from '../../util/waiting.js';
import { connectAs } from '../api-client.js';
import { Flags, words } from '../flags.js';
import { readKubeconfig } from '../kubelet/kubeconfig.js';
import { runningPrograms, type Main, type Process } from '../process.js';
import { networkNamed } from './hybrid-overlay.js';
import { parseKubeProxyConfig, type KubeProxyConfig } from './kube-proxy-config.js';

const INITIALISE_MS = 150;
const CHECK_MS = 300;

const FLAGS = {
  style: 'pflag',
  switches: words('windows-service enable-dsr forward-healthcheck-vip profiling bind-address-hard-fail'),
  valued: words(`config hostname-override v vmodule log-flush-frequency logging-format kubeconfig master proxy-mode
    feature-gates cluster-cidr network-name source-vip root-hnsendpoint-name bind-address healthz-bind-address
    metrics-bind-address nodeport-addresses config-sync-period kube-api-qps kube-api-burst kube-api-content-type`),
} as const;

const EndpointSlices = resource('discovery.k8s.io/v1', 'EndpointSlice', 'endpointslices');

export interface KubeProxyState {
  serving: boolean;
  dsr: boolean;
  /** Why it is not serving. */
  problem?: string;
}

const states = new WeakMap<Process, () => KubeProxyState>();

export function kubeProxyState({ machine }: { machine: Machine }): KubeProxyState {
  const running = [...runningPrograms(machine).values()].filter((self) => !self.signal.aborted);
  const state = running.map((self) => states.get(self)).find(Boolean);
  return state?.() ?? { serving: false, dsr: false, problem: 'kube-proxy is not running' };
}

export const kubeProxy: Main = async (self) => {
  const flags = new Flags(self.context.args, FLAGS);
  if (flags.rest.length > 0) throw new Error(`unknown command ${flags.rest.join(' ')}`);
  if (flags.isOn('windows-service')) self.becomeService();
  await pause(INITIALISE_MS, self.signal);
  self.signal.throwIfAborted();
  const file = flags.text('config');
  if (!file) throw new Error('the stand-in takes its settings only from --config');
  const config = parseKubeProxyConfig(self.disk.read(file), self.identity.version);
  const wasRewritten = followFile(self, file);
  const synced = syncer(self, config, flags.text('hostname-override'));
  const networkProblem = bindNetwork(self, config);

  let apiProblem: string | undefined = 'waiting for caches to sync';
  states.set(self, () => {
    const problem = networkProblem() ?? apiProblem;
    return problem ? { serving: false, dsr: false, problem } : { serving: true, dsr: config.winkernel.enableDSR };
  });
  while (!self.signal.aborted) {
    apiProblem &&= await synced();
    self.complain('Not serving', networkProblem() ?? apiProblem);
    if (wasRewritten()) throw new Error("content of the proxy server's configuration file was updated");
    await pause(CHECK_MS, self.signal);
  }
};

/** The real program exits when its file is written in place. */
function followFile({ disk }: Process, file: string): () => boolean {
  const first = disk.stat(file);
  return () => {
    const now = disk.stat(file);
    return now?.ino === first?.ino && now?.birthtimeMs === first?.birthtimeMs && now?.mtimeMs !== first?.mtimeMs;
  };
}

/** Gives a function that gives what keeps it from reading its Node and the cluster's endpoints. */
function syncer(self: Process, config: KubeProxyConfig, override: string | undefined) {
  const { kubeconfig } = config.clientConnection;
  if (!kubeconfig) throw new Error('unable to load in-cluster configuration');
  const kube = connectAs(self, readKubeconfig(self.disk, kubeconfig));
  const name = (override || config.hostnameOverride || self.machine.hostname).trim().toLowerCase();
  const check = async () => {
    await kube.of(EndpointSlices).list();
    const addresses = (await kube.of(Nodes).get(name))?.status?.addresses ?? [];
    const isOwn = addresses.some(({ address }) => self.machine.addresses.includes(address));
    return isOwn ? undefined : `no Node ${name} has an address of this host`;
  };
  return () => check().catch(String);
}

/** The network and the source VIP are looked up once, so ones that are made later, or again, do not count. */
function bindNetwork({ machine, context }: Process, { winkernel }: KubeProxyConfig): () => string | undefined {
  const name = winkernel.networkName || findIgnoringCase(context.env, 'KUBE_NETWORK');
  if (!name) throw new Error('Environment variable KUBE_NETWORK and network-flag not initialized');
  const network = networkNamed(machine, name);
  if (!network) return () => `HNS network ${name} did not exist at the start`;
  const { sourceVip } = winkernel;
  if (!sourceVip) throw new Error('source-vip flag not set');
  const endpoint = machine
    .hnsEndpoints()
    .find((one) => [network.id, name].includes(one.network) && one.ip === sourceVip && one.isAttached);
  if (!endpoint) return () => `${sourceVip} was not the address of a host endpoint on ${name} at the start`;
  return () => (machine.hnsEndpoints().some(({ id }) => id === endpoint.id) ? undefined : 'its endpoint is gone');
}
