import { compareVersions } from '../../api/versions.js';
import { JOINING_TAINT } from '../../contract/names.js';
import type { ClusterFacts } from '../../kubernetes/cluster-facts.js';
import { fingerprint } from '../../util/hash.js';
import { jsonText, mergeJson } from '../../util/json.js';
import { PATHS } from '../paths.js';
import { directory, program, service, textFile, type DesiredResource } from '../resources.js';
import type { Revision } from '../revision.js';
import { ecrProvider, usesEcr } from './add-on-services.js';
import { proxyEnvironment } from './proxy.js';
import { readBundle } from './trust.js';

export const KUBELET_PORT = 10250;

export interface NodeAddress {
  nodeName: string;
  nodeIP: string;
  /** The name of the host's OpenShift Machine, if it has one. */
  machine?: string;
}

/** What the kubelet keeps in its root folder. The `_state` files are its managers' checkpoints. */
const KUBELET_STATE = [
  'pods',
  'pods-api',
  'pod-resources',
  'plugins',
  'plugins_registry',
  'device-plugins',
  'checkpoints',
  'image_manager',
  '*_manager_state',
  '*_pods_state',
];
/** A pod's log folder ends in its UID, and a container's log in its ID. Both start with hexadecimal digits. */
const ID_START = '[0-9a-f]'.repeat(8);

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

function kubeletArguments({ facts, release, settings }: Revision, { nodeName, nodeIP }: NodeAddress): string[] {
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

/**
 * Lists the CAs that sign the API server's client certificate. Other signers in OpenShift's bundle are left out,
 * because one of them is renewed under a new name every two weeks.
 */
function apiServerSigners({ kubeletClientCa, caBundle }: ClusterFacts): string[] {
  const { subjects } = readBundle(kubeletClientCa ?? caBundle);
  const own = subjects.filter((subject) => subject.includes('kube-apiserver-to-kubelet-signer'));
  return own.length > 0 ? own : subjects;
}

/**
 * Lists what the kubelet reads only at start. Before 1.36 it reloads its client CA, but keeps asking clients for the CA
 * subjects that it started with.
 */
function loadedAtStart({ release, facts, settings: { cloudConfig } }: Revision) {
  const reloads = compareVersions(release.kubernetesVersion, '1.36.0') >= 0;
  const subjects = reloads ? [] : apiServerSigners(facts).map(fingerprint).sort();
  const loadsAtStart = [...subjects, ...(cloudConfig ? [cloudConfig.hash] : [])];
  return loadsAtStart.length > 0 ? { loadsAtStart } : {};
}

export function kubelet(revision: Revision, node: NodeAddress): DesiredResource[] {
  const { facts, release, settings } = revision;
  const command = [...logRunner(PATHS.kubeletLog, revision), PATHS.kubelet, ...kubeletArguments(revision, node)];
  const dated = ['kubelet-client-2*.pem', 'kubelet-server-2*.pem'];
  return [
    directory(PATHS.staticPods),
    // Containers reach their volumes under this folder as an ordinary user, so only the key folder is protected.
    directory(PATHS.kubeletRoot, { sweep: KUBELET_STATE }),
    directory(PATHS.kubeletCertificates, { protect: true, stale: ['kubelet*'], dated }),
    directory(PATHS.podLogs, { protect: true, sweep: [`*_*_${ID_START}*`] }),
    directory(PATHS.containerLogs, { protect: true, sweep: [`*_*_*-${ID_START}*.log`] }),
    program(PATHS.kubelet, release, ['kubelet']),
    program(PATHS.logRunner, release, ['kubelet']),
    textFile(PATHS.kubeletConfig, kubeletConfiguration(facts, settings.kubelet), ['kubelet']),
    ...ecrProvider(release, settings),
    { kind: 'firewallRule', name: 'Casement-kubelet', port: KUBELET_PORT },
    ...service('kubelet', 'kubelet', command, {
      dependsOn: ['containerd'],
      programs: [PATHS.kubelet],
      leftovers: [],
      logFile: PATHS.kubeletLog,
      ...proxyEnvironment(settings.proxy),
      ...loadedAtStart(revision),
    }),
  ];
}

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
