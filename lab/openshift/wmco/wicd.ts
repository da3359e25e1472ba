// WMCO's Windows Instance Config Daemon. Like the real one, it needs its ConfigMap and its Node to do anything.

import { win32 } from 'node:path';
import type { Kube } from '../../../clients/kube/client.js';
import { ConfigMaps, Nodes } from '../../../clients/kube/resources.js';
import type { Node } from '../../../model/kubernetes/objects.js';
import { certificateThumbprint } from '../../host/certificates.js';
import type { Machine, SimulatedHost } from '../../host/index.js';
import { connectAs } from '../../programs/api-client.js';
import { Flags, words } from '../../programs/flags.js';
import { readKubeconfig } from '../../programs/kubelet/kubeconfig.js';
import { certificatesIn } from '../../programs/pem.js';
import { standardErrors, type Main, type Process } from '../../programs/process.js';
import { parseSandboxId } from '../../programs/shim.js';
import { PATHS, servicesConfigMap, WICD, WMCO_PREFIX } from './names.js';
import { configureNetwork } from './network.js';
import { serviceDefinition, type WicdService } from './services.js';

const RECONCILE_MS = 500;
const VERSION = `${WMCO_PREFIX}/version`;

const PROXY_VARIABLES = ['HTTP_PROXY', 'HTTPS_PROXY', 'NO_PROXY'];

/** WICD calls parts of Windows that no other program needs, so it works only on hosts that are entered here. */
export const administrations = new WeakMap<Machine, SimulatedHost>();

const FLAGS = {
  style: 'pflag',
  interspersed: true,
  switches: ['windows-service'],
  valued: words('kubeconfig namespace log-dir log-file-max-size ca-bundle cert-dir cert-duration'),
} as const;

export const wicd: Main = async (self) => {
  const flags = new Flags(self.context.args, FLAGS);
  const [command] = flags.rest;
  if (command !== 'controller' && command !== 'cleanup') throw new Error(`unknown command "${command ?? ''}"`);
  const windows = administrations.get(self.machine);
  if (!windows) throw new Error('WMCO has not configured this host');
  const logFolder = flags.text('log-dir');
  if (logFolder)
    standardErrors(self.machine).set(self.context.pid, self.disk.openLog(win32.join(logFolder, `${WICD}.log`)).write);
  const kube = connectAs(self, readKubeconfig(self.disk, flags.text('kubeconfig') ?? ''));
  const daemon = new Daemon(self, windows, kube);
  if (command === 'cleanup') return daemon.cleanUp();
  if (flags.isOn('windows-service')) self.becomeService();
  await self.repeat('Reconciler error', RECONCILE_MS, () => daemon.reconcile(flags.text('namespace') ?? ''));
};

class Daemon {
  /** As of the last time that they were read from the cluster. */
  private wanted: { node: { name: string; address: string }; services: WicdService[] } | undefined;

  constructor(
    private readonly self: Process,
    private readonly windows: SimulatedHost,
    private readonly kube: Kube,
  ) {}

  /** Asks the cluster only when there is something to do, to spare the lab's API server. */
  async reconcile(namespace: string): Promise<void> {
    const { wanted } = this;
    if (wanted?.services.every((service) => this.isRight(serviceDefinition(service, wanted.node)))) return;
    const { node, address } = await this.ownNode();
    const { name, annotations = {} } = node.metadata;
    const version = annotations[`${WMCO_PREFIX}/desired-version`];
    if (!version) throw new Error('the Node has no desired version');
    const listed = (await this.kube.of(ConfigMaps, namespace).get(servicesConfigMap(version)))?.data?.services;
    if (!listed) throw new Error(`ConfigMap ${servicesConfigMap(version)} not found`);
    const services = (JSON.parse(listed) as WicdService[]).sort((a, b) => a.priority - b.priority);
    for (const service of services) await this.restore(service, { name, address });
    if (annotations[VERSION] !== version) await this.annotate(node, { [VERSION]: version });
    this.wanted = { node: { name, address }, services };
  }

  async cleanUp(): Promise<void> {
    const { self, windows } = this;
    const { node } = await this.ownNode();
    const managed = windows.services().filter(({ description }) => description.startsWith('OpenShift managed'));
    for (const { name } of managed) if (name !== WICD) await windows.deleteService(name);
    const variables = PROXY_VARIABLES.filter((name) => name in windows.machineVariables());
    for (const name of variables) windows.setMachineVariable(name, undefined);
    const imported = self.disk.isFile(PATHS.importedCerts) ? certificatesIn(self.disk.read(PATHS.importedCerts)) : [];
    for (const root of imported) windows.removeRoot(certificateThumbprint(root));
    self.disk.remove(PATHS.importedCerts);
    for (const process of self.machine.processes()) if (parseSandboxId(process.args)) process.kill();
    const reboot = variables.length + imported.length > 0 && { [`${WMCO_PREFIX}/reboot-required`]: '' };
    await this.annotate(node, { [VERSION]: null, ...reboot });
  }

  private async restore(service: WicdService, node: { name: string; address: string }): Promise<void> {
    const { self, windows } = this;
    const definition = serviceDefinition(service, node);
    const { name, ...settings } = definition;
    self.signal.throwIfAborted();
    if (this.isRight(definition)) return;
    if (name === 'kube-proxy') configureNetwork(self, node.name);
    const found = this.find(name);
    if (!found) windows.createService(definition);
    else if (found.commandLine !== definition.commandLine) {
      await windows.stopService(name);
      windows.alterService(name, settings);
    }
    self.signal.throwIfAborted();
    await windows.startService(name);
  }

  private isRight({ name, commandLine }: { name: string; commandLine: string }): boolean {
    const found = this.find(name);
    return found?.state === 'Running' && found.commandLine === commandLine;
  }

  private find(wanted: string) {
    return this.windows.services().find(({ name }) => name === wanted);
  }

  private async ownNode(): Promise<{ node: Node; address: string }> {
    for (const node of await this.kube.of(Nodes).list()) {
      const own = node.status?.addresses?.find(({ address }) => this.self.machine.addresses.includes(address));
      if (own) return { node, address: own.address };
    }
    throw new Error('no Node has an address of this host');
  }

  private async annotate({ metadata }: Node, annotations: object): Promise<void> {
    await this.kube.of(Nodes).patch(metadata.name, { metadata: { annotations } });
  }
}
