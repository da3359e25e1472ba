import type { ClusterFacts } from './cluster-facts.js';
import { JOINING_TAINT } from './names.js';
import { PATHS } from './paths.js';

export const KUBELET_PORT = 10250;

export interface NodeAddress {
  nodeName: string;
  nodeIP: string;
}

const document = (value: object) => `${JSON.stringify(value, null, 2)}\n`;

export function kubeletConfiguration({ clusterDNS, clusterDomain }: ClusterFacts): string {
  return document({
    apiVersion: 'kubelet.config.k8s.io/v1beta1',
    kind: 'KubeletConfiguration',
    authentication: {
      anonymous: { enabled: false },
      webhook: { enabled: true },
      x509: { clientCAFile: PATHS.kubeletCa },
    },
    authorization: { mode: 'Webhook' },
    rotateCertificates: true,
    serverTLSBootstrap: true,
    clusterDNS,
    clusterDomain,
    containerRuntimeEndpoint: 'npipe:////./pipe/containerd-containerd',
    staticPodPath: PATHS.staticPods,
    registerWithTaints: [{ key: JOINING_TAINT, effect: 'NoSchedule' }],
    // The defaults of these three assume Linux.
    cgroupsPerQOS: false,
    enforceNodeAllocatable: [],
    resolvConf: '',
    evictionHard: { 'nodefs.available': '10%', 'imagefs.available': '15%' },
    systemReserved: { cpu: '500m', memory: '2Gi', 'ephemeral-storage': '1Gi' },
    // Windows images are large: one pull must not hold up the rest, nor time out a container's start.
    serializeImagePulls: false,
    runtimeRequestTimeout: '10m',
  });
}

export function kubeletArguments({ nodeName, nodeIP }: NodeAddress): string[] {
  return [
    '--windows-service',
    '--windows-priorityclass=ABOVE_NORMAL_PRIORITY_CLASS',
    `--config=${PATHS.kubeletConfig}`,
    `--bootstrap-kubeconfig=${PATHS.bootstrapKubeconfig}`,
    `--kubeconfig=${PATHS.kubeconfig}`,
    `--root-dir=${PATHS.kubeletRoot}`,
    `--cert-dir=${PATHS.kubeletCertificates}`,
    `--hostname-override=${nodeName}`,
    `--node-ip=${nodeIP}`,
  ];
}

export function bootstrapKubeconfig({ server, caBundle }: ClusterFacts, token: string): string {
  const cluster = { server, 'certificate-authority-data': Buffer.from(caBundle).toString('base64') };
  return document({
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name: 'cluster', cluster }],
    users: [{ name: 'bootstrap', user: { token } }],
    contexts: [{ name: 'bootstrap', context: { cluster: 'cluster', user: 'bootstrap' } }],
    'current-context': 'bootstrap',
  });
}
