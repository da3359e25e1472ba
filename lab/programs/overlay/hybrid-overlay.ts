import { win32 } from 'node:path';
import type { Kube } from '../../../clients/kube/client.js';
import { Nodes } from '../../../clients/kube/resources.js';
import { watch } from '../../../clients/kube/watch.js';
import type { Node } from '../../../model/kubernetes/objects.js';
import { errorMessage } from '../../errors.js';
import type { Machine } from '../../host/program.js';
import { BASE_NETWORK, GATEWAY_MAC_ANNOTATION, POD_NETWORK, SUBNET_ANNOTATION } from '../../openshift/resources.js';
import { pause } from '../../util/waiting.js';
import { connectAs } from '../api-client.js';
import type { Flags } from '../flags.js';
import { readKubeconfig } from '../kubelet/kubeconfig.js';
import { runningPrograms, standardErrors, type Main, type Process } from '../process.js';
import { OverlayIdentity } from './identity.js';
import { overlayFlags } from './options.js';

/** Long enough for the service manager to have said that the service started. */
const INITIALISE_MS = 150;
const CREATE_NETWORK_MS = 300;
const SYNC_MS = 100;
const DEFAULT_VXLAN_PORT = 4789;
const SERVER_2019 = 17763;

const identities = new WeakMap<Process, OverlayIdentity>();

/** Does what the running program does when its certificate nears its end, and rejects where that would fail. */
export async function renewOverlayCertificate({ machine }: { machine: Machine }): Promise<void> {
  const identity = [...runningPrograms(machine).values()].map((self) => identities.get(self)).find(Boolean);
  if (!identity) throw new Error(`No hybrid-overlay-node on ${machine.hostname} holds a certificate.`);
  await identity.renew();
}

export const networkNamed = (machine: Machine, wanted: string) =>
  machine.hnsNetworks().find(({ name }) => name === wanted);

export const hybridOverlay: Main = async (self) => {
  const flags = overlayFlags(self.context.args);
  // As with the real program, whatever fails from here on does so after the service is Running.
  if (flags.isOn('windows-service')) self.becomeService();
  await pause(INITIALISE_MS, self.signal);
  self.signal.throwIfAborted();
  openLog(self, flags.text('logfile'));
  const name = flags.text('node');
  if (!name) throw new Error("missing node name; use the 'node' flag to provide one");

  const kube = await connect(self, flags);
  checkPort(self.machine, Number(flags.text('hybrid-overlay-vxlan-port') ?? DEFAULT_VXLAN_PORT));
  if (!(await kube.of(Nodes).get(name))) throw new Error(`nodes "${name}" not found`);
  await ensureNetwork(self, { name: BASE_NETWORK, subnet: '100.64.0.0/30', gateway: '100.64.0.2', persistent: true });
  await followNode(self, kube, name);
};

function openLog({ disk, machine, context }: Process, file: string | undefined): void {
  if (!file) return;
  disk.makeFolder(win32.dirname(file));
  standardErrors(machine).set(context.pid, disk.openLog(file).write);
}

async function connect(self: Process, flags: Flags): Promise<Kube> {
  if (!flags.text('bootstrap-kubeconfig')) {
    const kubeconfig = flags.text('k8s-kubeconfig');
    if (!kubeconfig) throw new Error('neither --bootstrap-kubeconfig nor --k8s-kubeconfig is given');
    return connectAs(self, readKubeconfig(self.disk, kubeconfig));
  }
  const identity = new OverlayIdentity(self, flags);
  const kube = await identity.connect();
  identities.set(self, identity);
  return kube;
}

function checkPort({ build }: Machine, port: number): void {
  if (port > 65535) throw new Error('the VXLAN port cannot be greater than 65535');
  if (port !== DEFAULT_VXLAN_PORT && build <= SERVER_2019) {
    throw new Error('this version of Windows does not support setting the VXLAN UDP port');
  }
}

/** Acts once for each subnet that the Node is given, so a network that someone deletes stays deleted. */
async function followNode(self: Process, kube: Kube, name: string): Promise<void> {
  let node: Node | undefined;
  let served: string | undefined;
  void watch(kube.of(Nodes), {
    signal: self.signal,
    fieldSelector: `metadata.name=${name}`,
    onError: (error) => self.complain('Failed to watch nodes', errorMessage(error)),
    onEvent: (event) => {
      if (event.type === 'LISTED') node = event.items[0];
      else node = event.type === 'DELETED' ? undefined : event.object;
    },
  });
  await self.repeat('Failed to initialize node', SYNC_MS, async () => {
    if (!node && served) {
      served = undefined;
      if (networkNamed(self.machine, POD_NETWORK)) self.machine.removeHnsNetwork(POD_NETWORK);
    }
    const subnet = node?.metadata.annotations?.[SUBNET_ANNOTATION];
    if (!subnet || subnet === served) return;
    const gateway = subnet.replace(/([0-9]+)\/.*/, (_, last: string) => String(Number(last) + 1));
    await ensureNetwork(self, { name: POD_NETWORK, subnet, gateway, persistent: false });
    const annotations = { [GATEWAY_MAC_ANNOTATION]: gatewayMac(self.machine) };
    await kube.of(Nodes).patch(name, { metadata: { annotations } }, 'status');
    served = subnet;
  });
}

async function ensureNetwork(
  self: Process,
  wanted: { name: string; subnet: string; gateway: string; persistent: boolean },
) {
  const { machine, signal } = self;
  const existing = networkNamed(machine, wanted.name);
  if (existing?.subnet === wanted.subnet) return self.log(`Reusing existing overlay network '${wanted.name}'`);
  if (existing) machine.removeHnsNetwork(wanted.name);
  self.log(`Creating overlay network '${wanted.name}' (address prefix ${wanted.subnet})`);
  await pause(CREATE_NETWORK_MS, signal);
  signal.throwIfAborted();
  machine.createHnsNetwork({ ...wanted, type: 'Overlay' });
}

/** A network that is made again has another. */
function gatewayMac(machine: Machine): string {
  return (networkNamed(machine, POD_NETWORK)?.id ?? '').replace(/^(..)(..)(..).*/, '00-15-5D-$1-$2-$3');
}
