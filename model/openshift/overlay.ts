// OVN's hybrid overlay is a pod network that runs as Windows services. Plain Kubernetes uses DaemonSets instead.

import { BRIDGE_PLUGIN, hasArtifact, isOverlayArtifact, OVERLAY_ARTIFACTS, type Release } from '../api/release.js';
import { compareVersions } from '../api/versions.js';
import { logRunner, type NodeAddress } from '../desired-state/components/kubelet.js';
import { proxyEnvironment } from '../desired-state/components/proxy.js';
import { PATHS } from '../desired-state/paths.js';
import { directory, program, service, type DesiredResource } from '../desired-state/resources.js';
import type { Revision } from '../desired-state/revision.js';
import { CasementError } from '../util/errors.js';
import { jsonText } from '../util/json.js';

const OVERLAY_NETWORK = 'OVNKubernetesHybridOverlayNetwork';

export function assertHasOverlay(release: Release): void {
  const lacking = OVERLAY_ARTIFACTS.filter((name) => !hasArtifact(release, name));
  if (lacking.length === 0) return;
  const fault = `WindowsRelease ${release.name} lacks ${lacking.join(', ')}, which nodes need on OpenShift`;
  throw new CasementError('InvalidSettings', `${fault}. "casement release import" makes one from WMCO's payload.`);
}

/** Rejects overlay programs outside OpenShift, where a DaemonSet provides the pod network. */
export function assertHasNoOverlay({ name, artifacts }: Release): void {
  const unused = artifacts.map((artifact) => artifact.name).filter(isOverlayArtifact);
  if (unused.length === 0) return;
  const fault = `WindowsRelease ${name} has ${unused.join(', ')}, which Casement installs only on OpenShift`;
  throw new CasementError('InvalidSettings', `${fault}. Make a new release without them.`);
}

/** Builds the CNI config. After each boot, the host fills in `{{…}}` from the current network. */
function cniTemplate(serviceNetwork: string): string {
  const policy = (type: string, settings: object) => ({ name: 'EndpointPolicy', value: { type, settings } });
  return jsonText({
    cniVersion: '0.2.0',
    name: OVERLAY_NETWORK,
    type: 'win-overlay',
    apiVersion: 2,
    capabilities: { portMappings: true, dns: true },
    ipam: { type: 'host-local', subnet: '{{subnet}}' },
    policies: [
      policy('OutBoundNAT', { exceptionList: [serviceNetwork], destinationPrefix: '', needEncap: false }),
      policy('SDNRoute', { exceptionList: [], destinationPrefix: serviceNetwork, needEncap: true }),
      policy('ProviderAddress', { providerAddress: '{{address}}' }),
    ],
  });
}

/** Builds kube-proxy's config. Direct Server Return avoids a Server 2019 bug that drops packets between containers. */
export function kubeProxyTemplate(nodeName: string, kubernetesVersion: string): string {
  return jsonText({
    apiVersion: 'kubeproxy.config.k8s.io/v1alpha1',
    kind: 'KubeProxyConfiguration',
    ...(compareVersions(kubernetesVersion, '1.33.0') < 0 && { featureGates: { WinDSR: true, WinOverlay: true } }),
    clientConnection: { kubeconfig: PATHS.kubeconfig },
    hostnameOverride: nodeName,
    clusterCIDR: '{{subnet}}',
    mode: 'kernelspace',
    winkernel: { networkName: OVERLAY_NETWORK, sourceVip: '{{vip}}', enableDSR: true },
  });
}

export function hybridOverlay(revision: Revision, node: NodeAddress, serviceNetwork: string): DesiredResource[] {
  const { facts, release, settings } = revision;
  const flags = [
    '--windows-service',
    `--node=${node.nodeName}`,
    `--bootstrap-kubeconfig=${PATHS.kubeconfig}`,
    `--cert-dir=${PATHS.overlayCniConfig}`,
    '--cert-duration=24h',
    // Without these two it cannot renew its certificate.
    `--k8s-apiserver=${facts.server}`,
    `--k8s-cacert=${PATHS.apiServerCa}`,
    `--logfile=${PATHS.overlayLog}`,
    ...(facts.overlay?.vxlanPort ? [`--hybrid-overlay-vxlan-port=${facts.overlay.vxlanPort}`] : []),
  ];
  const kubeProxy = [PATHS.kubeProxy, '--windows-service', `--config=${PATHS.kubeProxyConfig}`];
  // Both services authenticate as the kubelet, at least at first, so they wait for its certificate.
  const common = { leftovers: [], waitsFor: [PATHS.kubeletClientCertificate], ...proxyEnvironment(settings.proxy) };
  return [
    directory(PATHS.overlayCniConfig, { stale: ['cni.conf', 'ovnkube-client-*'], dated: ['ovnkube-client-2*.pem'] }),
    // containerd runs these plugins for each pod, so they can be replaced safely once it has stopped.
    ...['win-overlay', 'host-local', ...(hasArtifact(release, BRIDGE_PLUGIN) ? [BRIDGE_PLUGIN] : [])].map((name) =>
      program(`${PATHS.overlayCniBin}\\${name}.exe`, release, ['containerd']),
    ),
    program(PATHS.hnsModule, release, []),
    program(PATHS.hybridOverlay, release, ['hybrid-overlay-node']),
    program(PATHS.kubeProxy, release, ['kube-proxy']),
    ...service('hybrid-overlay-node', 'hybrid overlay', [PATHS.hybridOverlay, ...flags], {
      dependsOn: ['kubelet'],
      logFile: PATHS.overlayLog,
      ...common,
    }),
    {
      kind: 'overlayNetwork',
      name: OVERLAY_NETWORK,
      madeBy: 'hybrid-overlay-node',
      usedBy: 'kube-proxy',
      hnsModule: PATHS.hnsModule,
      cni: { path: `${PATHS.overlayCniConfig}\\cni.conf`, template: cniTemplate(serviceNetwork) },
      proxy: { path: PATHS.kubeProxyConfig, template: kubeProxyTemplate(node.nodeName, release.kubernetesVersion) },
    },
    ...service('kube-proxy', 'kube-proxy', [...logRunner(PATHS.kubeProxyLog, revision), ...kubeProxy], {
      dependsOn: ['hybrid-overlay-node'],
      programs: [PATHS.kubeProxy],
      logFile: PATHS.kubeProxyLog,
      // After a boot its source address is stale until the config daemon has made another.
      manualStart: true,
      ...common,
    }),
  ];
}
