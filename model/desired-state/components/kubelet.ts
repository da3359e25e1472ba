import { compareVersions } from '../../api/versions.js';
import { JOINING_TAINT } from '../../contract/names.js';
import type { ClusterFacts } from '../../kubernetes/cluster-facts.js';
import { jsonText, mergeJson } from '../../util/json.js';
import { PATHS } from '../paths.js';
import type { Revision } from '../revision.js';
import { usesEcr } from './add-on-services.js';

export const KUBELET_PORT = 10250;

export interface NodeAddress {
  nodeName: string;
  nodeIP: string;
  /** The name of the host's OpenShift Machine, if it has one. */
  machine?: string;
}

export function kubeletConfiguration({ clusterDNS, clusterDomain }: ClusterFacts, overrides: object = {}): string {
  const own = {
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
    // Windows images are large, so one pull must not block the others or time out a container's start.
    serializeImagePulls: false,
    runtimeRequestTimeout: '10m',
  };
  return jsonText(mergeJson(own, overrides));
}

/** Returns the kube-log-runner prefix of a command. Before 1.34 it cannot rotate logs, so the config daemon does. */
export function logRunner(logFile: string, { release, settings }: Revision): string[] {
  const rotates = compareVersions(release.kubernetesVersion, '1.34.0') >= 0;
  return [PATHS.logRunner, `-log-file=${logFile}`, ...(rotates ? [`-log-file-size=${settings.logSizeMiB}Mi`] : [])];
}

export const cloudConfigPath = (name: string) => `${PATHS.k8s}\\${name}`;

export function kubeletArguments({ facts, release, settings }: Revision, { nodeName, nodeIP }: NodeAddress): string[] {
  const { platform, cloudProvider = platform === 'none' ? '' : 'external', cloudConfig } = settings;
  const credentialProvider = [
    `--image-credential-provider-bin-dir=${PATHS.k8s}`,
    `--image-credential-provider-config=${PATHS.credentialProviders}`,
  ];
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
    ...(facts.overlay ? ['--node-labels=node.openshift.io/os_id=Windows'] : []),
    ...(cloudProvider ? [`--cloud-provider=${cloudProvider}`] : []),
    ...(cloudConfig ? [`--cloud-config=${cloudConfigPath(cloudConfig.name)}`] : []),
    ...(usesEcr(release, settings) ? credentialProvider : []),
  ];
}

/** Builds a kubeconfig with one cluster and one user. */
export const buildKubeconfig = (name: string, cluster: object, user: object) => ({
  apiVersion: 'v1',
  kind: 'Config',
  clusters: [{ name: 'cluster', cluster }],
  users: [{ name, user }],
  contexts: [{ name, context: { cluster: 'cluster', user: name } }],
  'current-context': name,
});

export function bootstrapKubeconfig({ server, caBundle }: ClusterFacts, token: string): string {
  const cluster = { server, 'certificate-authority-data': Buffer.from(caBundle).toString('base64') };
  return jsonText(buildKubeconfig('bootstrap', cluster, { token }));
}
