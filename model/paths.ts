// Where things are on a host. These are WMCO's paths, but for the CNI folders, which plain Kubernetes DaemonSets fix.

const K8S = 'C:\\k';
const CONTAINERD = `${K8S}\\containerd`;
const STATE = `${K8S}\\casement`;
const LOGS = 'C:\\var\\log';

export const PATHS = {
  k8s: K8S,
  state: STATE,
  manifest: `${STATE}\\manifest.json`,
  incoming: `${STATE}\\incoming`,
  store: `${STATE}\\store`,

  kubelet: `${K8S}\\kubelet.exe`,
  logRunner: `${K8S}\\kube-log-runner.exe`,
  kubeletConfig: `${K8S}\\kubelet.conf`,
  kubeletCa: `${K8S}\\kubelet-ca.crt`,
  kubeconfig: `${K8S}\\kubeconfig`,
  bootstrapKubeconfig: `${K8S}\\bootstrap-kubeconfig`,
  staticPods: `${K8S}\\etc\\kubernetes\\manifests`,
  kubeletRoot: 'C:\\var\\lib\\kubelet',
  kubeletCertificates: 'C:\\var\\lib\\kubelet\\pki',

  containerdDir: CONTAINERD,
  containerd: `${CONTAINERD}\\containerd.exe`,
  shim: `${CONTAINERD}\\containerd-shim-runhcs-v1.exe`,
  containerdConfig: `${CONTAINERD}\\containerd_conf.toml`,
  registries: `${CONTAINERD}\\registries`,
  containerdRoot: 'C:\\ProgramData\\containerd\\root',
  containerdState: 'C:\\ProgramData\\containerd\\state',

  cniBin: 'C:\\opt\\cni\\bin',
  cniConfig: 'C:\\etc\\cni\\net.d',
  cniState: 'C:\\var\\lib\\cni',

  kubeletLogs: `${LOGS}\\kubelet`,
  kubeletLog: `${LOGS}\\kubelet\\kubelet.log`,
  containerdLogs: `${LOGS}\\containerd`,
  containerdLog: `${LOGS}\\containerd\\containerd.log`,
  podLogs: `${LOGS}\\pods`,
  containerLogs: `${LOGS}\\containers`,
} as const;
