// The files that WMCO puts on a host.

import { stringify as toToml } from 'smol-toml';
import { stringify as toYaml } from 'yaml';
import type { Platform } from '../../cloud/platforms.js';
import { kubeconfigText, type Endpoint } from '../../cluster/kubeconfig.js';
import { hnsModule } from '../../host/index.js';
import { programFile, type ProgramIdentity } from '../../programs/program-file.js';
import { EXTRAS, overlayExtras, type ReleaseRecipe } from '../../releases/releases.js';
import type { KeyPair } from '../../util/pki.js';
import { ECR_CONFIG } from '../machine-config.js';
import { CLUSTER_DNS } from '../resources.js';
import { PATHS, WICD, WMCO_VERSION } from './names.js';

export const WMCO_FOLDERS = [
  ...'kubelet kube-proxy hybrid-overlay containerd csi-proxy windows_exporter wicd'
    .split(' ')
    .map((name) => `C:\\var\\log\\${name}`),
  ...['cni\\config', 'containerd\\registries', 'etc\\kubernetes\\manifests', 'wicd-certs'].map(
    (name) => `C:\\k\\${name}`,
  ),
];

export interface Contents {
  platform: Platform;
  release: ReleaseRecipe;
  endpoint: Endpoint;
  bootstrapToken: string;
  wicdToken: string;
  kubeletCa: string;
  exporter: KeyPair;
  trustedCa: string;
}

export function wmcoFiles(contents: Contents): Record<string, string | Buffer> {
  const { platform, endpoint, exporter } = contents;
  const providers = ECR_CONFIG.providers.map((provider) => ({ ...provider, name: `${provider.name}.exe` }));
  const certificate = { cert_file: 'C:\\k\\tls\\certs\\tls.crt', key_file: 'C:\\k\\tls\\certs\\tls.key' };
  return {
    ...programs(contents),
    ...(platform === 'aws' && { [PATHS.credentialProviders]: toYaml({ ...ECR_CONFIG, providers }) }),
    [PATHS.bootstrapKubeconfig]: kubeconfigText(endpoint, { token: contents.bootstrapToken }),
    [PATHS.wicdKubeconfig]: kubeconfigText(endpoint, { token: contents.wicdToken }),
    [PATHS.bootstrapCa]: endpoint.ca,
    [PATHS.kubeletCa]: contents.kubeletCa,
    [PATHS.caBundle]: contents.trustedCa,
    [PATHS.kubeletConfig]: JSON.stringify(KUBELET_CONFIG),
    [PATHS.containerdConfig]: toToml(CONTAINERD_CONFIG),
    [PATHS.webConfig]: toYaml({ tls_server_config: certificate }),
    [certificate.cert_file]: exporter.cert,
    [certificate.key_file]: exporter.key,
    'C:\\Temp\\hns.psm1': hnsModule(),
    'C:\\Temp\\network-conf.ps1': '# The stand-in WICD configures the network itself.\n',
    'C:\\Temp\\gcp-get-hostname.ps1': '# The stand-in WICD takes the name from the Node.\n',
    'C:\\Temp\\windows-defender-exclusion.ps1': '# The lab adds the exclusion itself.\n',
  };
}

function programs({ platform, release }: Contents): Record<string, Buffer> {
  const { kubernetes, containerd } = release;
  const versions = { ...EXTRAS, ...overlayExtras(kubernetes), ...release.extras };
  const file = (folder: string, name: ProgramIdentity['name'], version: string) =>
    [`C:\\k\\${folder}${name}.exe`, programFile({ name, version })] as const;
  const extra = (folder: string) => (name: keyof typeof versions) => file(folder, name, versions[name]);
  return Object.fromEntries([
    file('', 'kubelet', kubernetes),
    file('', 'kube-log-runner', kubernetes),
    file('', WICD, WMCO_VERSION),
    file('containerd\\', 'containerd', containerd),
    file('containerd\\', 'containerd-shim-runhcs-v1', containerd),
    ...(['kube-proxy', 'hybrid-overlay-node', 'csi-proxy', 'windows_exporter'] as const).map(extra('')),
    ...(['host-local', 'win-bridge', 'win-overlay'] as const).map(extra('cni\\')),
    ...(platform === 'aws' ? [extra('')('ecr-credential-provider')] : []),
    ...(platform === 'azure' ? [file('', 'azure-cloud-node-manager', kubernetes)] : []),
  ]);
}

const KUBELET_CONFIG = {
  kind: 'KubeletConfiguration',
  apiVersion: 'kubelet.config.k8s.io/v1beta1',
  rotateCertificates: true,
  serverTLSBootstrap: true,
  authentication: { x509: { clientCAFile: PATHS.kubeletCa }, anonymous: { enabled: false } },
  clusterDomain: 'cluster.local',
  clusterDNS: [CLUSTER_DNS],
  cgroupsPerQOS: false,
  runtimeRequestTimeout: '10m0s',
  maxPods: 250,
  resolvConf: '',
  kubeAPIQPS: 50,
  kubeAPIBurst: 100,
  serializeImagePulls: false,
  evictionHard: { 'imagefs.available': '15%', 'nodefs.available': '10%' },
  featureGates: { NodeLogQuery: true, RotateKubeletServerCertificate: true },
  containerLogMaxSize: '50Mi',
  systemReserved: { cpu: '500m', 'ephemeral-storage': '1Gi', memory: '2Gi' },
  enforceNodeAllocatable: ['none'],
  enableSystemLogHandler: true,
  enableSystemLogQuery: true,
  registerWithTaints: [{ key: 'os', value: 'Windows', effect: 'NoSchedule' }],
  registerNode: true,
  containerRuntimeEndpoint: 'npipe://./pipe/containerd-containerd',
};

const CONTAINERD_CONFIG = {
  version: 2,
  root: 'C:\\ProgramData\\containerd\\root',
  state: 'C:\\ProgramData\\containerd\\state',
  grpc: { address: '\\\\.\\pipe\\containerd-containerd' },
  plugins: {
    'io.containerd.grpc.v1.cri': {
      sandbox_image: 'mcr.microsoft.com/oss/kubernetes/pause:3.9',
      cni: { bin_dir: 'C:\\k\\cni', conf_dir: PATHS.cniFolder },
      containerd: { default_runtime_name: 'runhcs-wcow-process', snapshotter: 'windows' },
      registry: { config_path: 'C:\\k\\containerd\\registries' },
    },
  },
};
