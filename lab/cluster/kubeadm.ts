import { stringify } from 'yaml';
import type { Manifest } from './apply.js';
import { clusterEntry, type Endpoint } from './kubeconfig.js';

/** Written for Linux nodes, as on a real cluster: a Windows kubelet that is handed this does not start. */
export const LINUX_KUBELET_CONFIG = {
  apiVersion: 'kubelet.config.k8s.io/v1beta1',
  kind: 'KubeletConfiguration',
  authentication: {
    anonymous: { enabled: false },
    webhook: { cacheTTL: '0s', enabled: true },
    x509: { clientCAFile: '/etc/kubernetes/pki/ca.crt' },
  },
  authorization: { mode: 'Webhook', webhook: { cacheAuthorizedTTL: '0s', cacheUnauthorizedTTL: '0s' } },
  cgroupDriver: 'systemd',
  clusterDNS: ['10.96.0.10'],
  clusterDomain: 'cluster.local',
  containerRuntimeEndpoint: 'unix:///var/run/containerd/containerd.sock',
  healthzBindAddress: '127.0.0.1',
  healthzPort: 10248,
  memorySwap: {},
  resolvConf: '/run/systemd/resolve/resolv.conf',
  rotateCertificates: true,
  staticPodPath: '/etc/kubernetes/manifests',
};

/** What kubeadm leaves for joining nodes, less its bindings that approve certificate requests automatically. */
export function kubeadmObjects(endpoint: Endpoint): Manifest[] {
  const clusters = [{ name: '', cluster: clusterEntry(endpoint) }];
  const kubeconfig = { apiVersion: 'v1', kind: 'Config', clusters, contexts: null, 'current-context': '', users: null };
  return [
    configMap('kube-public', 'cluster-info', { kubeconfig: stringify(kubeconfig) }),
    configMap('kube-system', 'kubelet-config', { kubelet: stringify(LINUX_KUBELET_CONFIG) }),
  ];
}

function configMap(namespace: string, name: string, data: Record<string, string>): Manifest {
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata: { namespace, name }, data };
}
