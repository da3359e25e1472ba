import type { ProgramLoader } from '../host/program.js';
import { wicd } from '../openshift/wmco/wicd.js';
import { aborted } from '../util/waiting.js';
import { nodeManagerProgram } from './azure/node-manager.js';
import { containerd } from './containerd.js';
import { csiProxy } from './csi-proxy.js';
import { windowsExporter } from './exporter/exporter.js';
import { kubelet } from './kubelet/kubelet.js';
import { logRunner } from './log-runner.js';
import { hybridOverlay } from './overlay/hybrid-overlay.js';
import { kubeProxy } from './overlay/kube-proxy.js';
import { asProgram, type Main } from './process.js';
import { identify } from './program-file.js';
import { shim } from './shim.js';

const cniPlugin = () => Promise.reject(new Error('CNI_COMMAND env variable missing'));

/** An owner's own service. It holds no port or pipe, so it can run twice. */
const idleService: Main = (self) => {
  self.becomeService();
  return aborted(self.signal);
};

const MAINS = {
  kubelet,
  'kube-log-runner': logRunner,
  containerd,
  'containerd-shim-runhcs-v1': shim,
  'csi-proxy': csiProxy,
  windows_exporter: windowsExporter,
  'kube-proxy': kubeProxy,
  'hybrid-overlay-node': hybridOverlay,
  'host-local': cniPlugin,
  'win-bridge': cniPlugin,
  'win-overlay': cniPlugin,
  'windows-instance-config-daemon': wicd,
  'idle-service': idleService,
  'azure-cloud-node-manager': nodeManagerProgram,
  'ecr-credential-provider': () => Promise.reject(new Error('no CredentialProviderRequest on standard input')),
};

/** A file is the program that its bytes say, whatever it is called. */
export const loadProgram: ProgramLoader = (content) => {
  const identity = identify(content);
  return identity && asProgram(MAINS[identity.name], identity);
};
