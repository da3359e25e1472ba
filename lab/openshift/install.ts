// The objects of a newly installed OpenShift cluster with hybrid networking.

import type { Kube } from '../../clients/kube/client.js';
import { Secrets } from '../../clients/kube/resources.js';
import type { Platform } from '../cloud/platforms.js';
import { apply, namespace } from '../cluster/apply.js';
import { installDefinitions } from '../cluster/definitions.js';
import { base64, type Endpoint } from '../cluster/kubeconfig.js';
import { CLUSTER } from '../names.js';
import { createAuthority } from '../util/pki.js';
import { together } from '../util/waiting.js';
import { OPENSHIFT_KINDS } from './definitions.js';
import { installMachineConfigs } from './machine-config.js';
import { nodeRbac } from './rbac.js';
import * as kinds from './resources.js';
import { manifest } from './resources.js';

export interface OpenShiftOptions {
  /** Make the Secret `node-bootstrapper-token`, which not every cluster has. */
  bootstrapTokenSecret?: boolean;
  vxlanPort?: number;
}

interface Cluster extends OpenShiftOptions {
  platform: Platform;
  endpoint: Endpoint;
}

const PULL_SECRET = {
  auths: {
    'quay.io': { auth: base64('lab:quay-password'), email: 'lab@lab.invalid' },
    'registry.redhat.io': { auth: base64('lab:redhat-password'), email: 'lab@lab.invalid' },
  },
};

const PLATFORM_STATUS = {
  none: { type: 'None' },
  aws: { type: 'AWS', aws: { region: 'us-east-1' } },
  azure: { type: 'Azure', azure: { cloudName: 'AzurePublicCloud', resourceGroupName: 'lab' } },
  gcp: { type: 'GCP', gcp: { projectID: 'lab', region: 'us-central1' } },
  vsphere: { type: 'VSphere' },
  nutanix: { type: 'Nutanix' },
};

const NAMESPACES = [kinds.CONFIG_NAMESPACE, kinds.MACHINE_NAMESPACE, kinds.MCO_NAMESPACE, 'openshift-monitoring'];
const THE_CLUSTER = { name: 'cluster' };

export async function installOpenShift(kube: Kube, cluster: Cluster): Promise<void> {
  await together([
    installDefinitions(kube, OPENSHIFT_KINDS),
    apply(kube, [...NAMESPACES.map(namespace), ...nodeRbac(), ...secrets(cluster)]),
  ]);
  await together([installMachineConfigs(kube, cluster.platform), installConfiguration(kube, cluster)]);
}

async function installConfiguration(kube: Kube, cluster: Cluster): Promise<void> {
  const { platform, endpoint } = cluster;
  const platformStatus = PLATFORM_STATUS[platform];
  const spec = { platformSpec: { type: platformStatus.type } };
  await apply(kube, [
    manifest(kinds.Infrastructures, THE_CLUSTER, { spec }),
    manifest(kinds.Proxies, THE_CLUSTER, { spec: { trustedCA: { name: '' } } }),
    ...networks(cluster),
    await controllerConfig(endpoint),
  ]);
  const status = {
    // Nodes must use the internal address. The lab's programs refuse to dial the other.
    apiServerInternalURI: endpoint.server,
    apiServerURL: 'https://api.lab.invalid:6443',
    infrastructureName: CLUSTER,
    platform: platformStatus.type,
    platformStatus,
  };
  await kube.of(kinds.Infrastructures).patch(THE_CLUSTER.name, { status }, 'status');
}

function networks({ vxlanPort }: Cluster) {
  const ranges = { clusterNetwork: [kinds.CLUSTER_NETWORK], serviceNetwork: [kinds.SERVICE_NETWORK] };
  const config = { ...ranges, networkType: 'OVNKubernetes' };
  const hybridOverlayConfig = { hybridClusterNetwork: [kinds.HYBRID_NETWORK], hybridOverlayVXLANPort: vxlanPort };
  const defaultNetwork = { type: 'OVNKubernetes', ovnKubernetesConfig: { genevePort: 6081, hybridOverlayConfig } };
  return [
    manifest(kinds.ConfigNetworks, THE_CLUSTER, { spec: config, status: config }),
    manifest(kinds.OperatorNetworks, THE_CLUSTER, { spec: { ...ranges, managementState: 'Managed', defaultNetwork } }),
  ];
}

async function controllerConfig({ ca }: Endpoint) {
  const [root, signer] = await Promise.all([
    createAuthority('root-ca'),
    createAuthority('kube-apiserver-to-kubelet-signer'),
  ]);
  const spec = {
    kubeAPIServerServingCAData: base64(signer.cert + ca),
    // The machine config server's own root, which neither the API server nor its clients chain to.
    rootCAData: base64(root.cert),
    clusterDNSIP: kinds.CLUSTER_DNS,
    ipFamilies: 'IPv4',
    networkType: 'OVNKubernetes',
    pullSecret: { namespace: kinds.CONFIG_NAMESPACE, name: 'pull-secret' },
    baseOSContainerImage: 'lab.invalid/rhel-coreos',
    releaseImage: 'lab.invalid/release',
    images: {},
    cloudProviderConfig: '',
    ...Object.fromEntries(
      ['additionalTrustBundle', 'cloudProviderCAData', 'dns', 'infra', 'network', 'proxy'].map((name) => [name, null]),
    ),
  };
  return manifest(kinds.ControllerConfigs, { name: 'machine-config-controller' }, { spec });
}

function secrets({ bootstrapTokenSecret }: Cluster) {
  const pullSecret = manifest(
    Secrets,
    { namespace: kinds.CONFIG_NAMESPACE, name: 'pull-secret' },
    { type: 'kubernetes.io/dockerconfigjson', data: { '.dockerconfigjson': base64(JSON.stringify(PULL_SECRET)) } },
  );
  const annotations = { 'kubernetes.io/service-account.name': kinds.BOOTSTRAPPER };
  const token = manifest(
    Secrets,
    { namespace: kinds.MCO_NAMESPACE, name: `${kinds.BOOTSTRAPPER}-token`, annotations },
    { type: 'kubernetes.io/service-account-token' },
  );
  return bootstrapTokenSecret ? [pullSecret, token] : [pullSecret];
}
