import { IMAGES } from '../programs/images.js';
import { namespace, type Manifest } from './apply.js';

/** The Windows DaemonSets that a cluster with Calico has. */
export function podNetworkObjects(): Manifest[] {
  return [
    namespace('calico-system'),
    hostProcessDaemonSet('calico-system', 'calico-node-windows', IMAGES.cni),
    hostProcessDaemonSet('kube-system', 'kube-proxy-windows', IMAGES.kubeProxy),
  ];
}

function hostProcessDaemonSet(namespace: string, name: string, image: string): Manifest {
  const labels = { 'k8s-app': name };
  const spec = {
    nodeSelector: { 'kubernetes.io/os': 'windows' },
    tolerations: [{ operator: 'Exists' }],
    priorityClassName: 'system-node-critical',
    hostNetwork: true,
    securityContext: { windowsOptions: { hostProcess: true, runAsUserName: 'NT AUTHORITY\\system' } },
    containers: [{ name, image, imagePullPolicy: 'IfNotPresent' }],
  };
  return {
    apiVersion: 'apps/v1',
    kind: 'DaemonSet',
    metadata: { namespace, name, labels },
    spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
  };
}
