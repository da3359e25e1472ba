import type { Kube } from '../../../clients/kube/client.js';
import { aborted, pause } from '../../util/waiting.js';
import type { Main, Process } from '../process.js';
import { CertificateStore } from './certificates.js';
import { loadCredentialProviders, type CredentialProvider } from './credential-providers.js';
import { bootstrapServing, Credentials, selfSignedCertificate } from './credentials.js';
import { OwnNode, findRuntime } from './node.js';
import { readOptions, type KubeletOptions } from './options.js';
import { Pace, SYNC_MS } from './pace.js';
import { PodManager } from './pods.js';
import { KubeletServer } from './server.js';

const RUNTIME_DIAL_MS = 2000;
/** Long enough for the service manager to have said that the service started. */
const INITIALISE_MS = 250;

/** What each kubelet loaded at its start. */
export const credentialProviders = new WeakMap<Process, CredentialProvider[]>();

export const kubelet: Main = async (self) => {
  const { version, defect } = self.identity;
  if (defect === 'never-starts') throw new Error(`this build of ${version} is damaged and cannot start`);
  const options = readOptions(self);
  self.log(`Kubelet version ${version}`);

  // As with the real program, whatever fails from here on does so after the service is Running.
  if (options.windowsService) self.becomeService();
  await pause(INITIALISE_MS, self.signal);
  if (defect === 'crashes') throw new Error(`this build of ${version} is damaged and has crashed`);
  const credentials = options.kubeconfig ? new Credentials(self, options, options.kubeconfig) : undefined;
  const server = new KubeletServer(self, options.config);
  credentialProviders.set(self, loadCredentialProviders(self, options.credentialProviders));
  await dialRuntime(self, options);
  self.disk.makeFolder(options.rootFolder);
  if (!options.config.serverTLSBootstrap) server.certificate = await selfSignedCertificate(self, options);
  server.listen();

  if (credentials) return serve(self, options, await credentials.connect(), server);
  self.log('Standalone mode, no API client');
  return aborted(self.signal);
};

async function serve(self: Process, options: KubeletOptions, kube: Kube, server: KubeletServer): Promise<void> {
  const node = new OwnNode(self, options, kube);
  await node.register();
  const pods = new PodManager(self, options, kube, node);
  const podPace = new Pace(self);
  const certify = async () => {
    const store = new CertificateStore(self, options, 'serving', await node.servingNames());
    await bootstrapServing(self, store, kube, server);
  };
  await Promise.all([
    new Pace(self).repeat('Error updating node status', () => node.syncStatus()),
    self.repeat('Failed to update lease', self.machine.timings.heartbeatMs, () => node.renewLease()),
    podPace.repeat('Failed to sync pods', () => pods.sync()),
    pods.follow(() => podPace.stir()),
    options.config.serverTLSBootstrap && certify(),
  ]);
}

async function dialRuntime(self: Process, options: KubeletOptions): Promise<void> {
  const deadline = Date.now() + RUNTIME_DIAL_MS;
  for (;;) {
    self.signal.throwIfAborted();
    if (findRuntime(self, options)) return;
    if (Date.now() > deadline) throw new Error(`no CRI runtime answers at ${options.config.containerRuntimeEndpoint}`);
    await pause(SYNC_MS, self.signal);
  }
}
