// Pools as an operator would write them.

import { createHash } from 'node:crypto';
import type { ApiResource } from '../../clients/kube/resources.js';
import type { Manifest } from '../cluster/apply.js';
import { CLUSTER } from '../names.js';
import { manifest } from '../openshift/resources.js';
import { SUBNET } from './install.js';
import { POOL_NAMESPACE, poolKinds, referenceTo, type ApiVersion } from './kinds.js';

/** Both versions have the control plane's minor version. */
export const POOL_VERSIONS = { current: 'v1.34.1', next: 'v1.34.3' };

const PATCHES = '/etc/kubernetes/patches';
const PKI = '/etc/kubernetes/pki';
const VOLUME_PLUGINS = { name: 'volume-plugin-dir', value: '/opt/libexec/kubernetes/kubelet-plugins/volume/exec/' };
const DATA_GIGABYTES = { '/var/lib/kubelet': 20, '/var/lib/containerd': 20, '/var/cpaas': 10 };

export interface ExampleOptions {
  name?: string;
  replicas?: number;
  entries?: number;
  version?: string;
  image?: string;
  apiVersion?: ApiVersion;
}

export const imageName = (version: string) => `alauda-os-${version}`;

export function poolEntry(name: string, number: number) {
  const network = createHash('sha256').update(name).digest().readUInt8();
  return {
    hostname: `${name}-${number}`,
    networks: [{ subnetName: SUBNET.name, ipAddress: `10.20.${network}.${10 + number}` }],
  };
}

function filled(options: ExampleOptions) {
  const { name = 'workers', replicas = 3, version = POOL_VERSIONS.current, apiVersion = 'v1beta1' } = options;
  const { entries = replicas, image = imageName(version) } = options;
  const metadata = { name, namespace: POOL_NAMESPACE };
  return { name, replicas, version, apiVersion, entries, image, metadata, kinds: poolKinds(apiVersion) };
}

type Example = ReturnType<typeof filled>;

export function guideExample(options: ExampleOptions = {}): [Manifest, Manifest, Manifest, Manifest] {
  const example = filled(options);
  const { name, entries, metadata, kinds } = example;
  const configs = Array.from({ length: entries }, (_, at) => poolEntry(name, at + 1));
  const server = {
    imageName: example.image,
    flavorName: 's6.xlarge.4',
    availabilityZone: 'az1.dc1',
    rootVolume: { type: 'SSD', size: 100 },
    configPoolRef: { name },
    dataVolumes: Object.entries(DATA_GIGABYTES).map(([mountPath, size]) => ({
      size,
      type: 'SSD',
      mountPath,
      format: 'xfs',
    })),
  };
  return [
    manifest(kinds.configPools, { ...metadata }, { spec: { configs } }),
    manifest(kinds.templates, { ...metadata }, { spec: { template: { spec: server } } }),
    bootstrapTemplate(example),
    deployment(example, kinds.templates),
  ];
}

export function plainExample(options: ExampleOptions = {}): [Manifest, Manifest, Manifest] {
  const example = filled(options);
  const { metadata, kinds } = example;
  return [
    manifest(kinds.plainTemplates, { ...metadata }, { spec: { template: { spec: { size: 'small' } } } }),
    bootstrapTemplate(example),
    deployment(example, kinds.plainTemplates),
  ];
}

function bootstrapTemplate({ apiVersion, metadata, kinds }: Example): Manifest {
  const kubelet = {
    apiVersion: 'kubelet.config.k8s.io/v1beta1',
    kind: 'KubeletConfiguration',
    clientCAFile: `${PKI}/ca.crt`,
    tlsCertFile: `${PKI}/kubelet.crt`,
    tlsPrivateKeyFile: `${PKI}/kubelet.key`,
    protectKernelDefaults: true,
    staticPodPath: null,
    streamingConnectionIdleTimeout: '5m',
  };
  const file = { path: `${PATCHES}/kubeletconfiguration0+strategic.json`, owner: 'root:root', permissions: '0644' };
  const kubeletExtraArgs =
    apiVersion === 'v1beta1' ? { [VOLUME_PLUGINS.name]: VOLUME_PLUGINS.value } : [{ ...VOLUME_PLUGINS }];
  const spec = {
    files: [{ ...file, content: `${JSON.stringify(kubelet, null, 2)}\n` }],
    postKubeadmCommands: ['chmod 600 /var/lib/kubelet/config.yaml'],
    joinConfiguration: { patches: { directory: PATCHES }, nodeRegistration: { kubeletExtraArgs } },
  };
  return manifest(kinds.bootstrapTemplates, { ...metadata }, { spec: { template: { spec } } });
}

/** Builds a MachineDeployment. As in the guide, it leaves the selector to the webhook. */
function deployment(example: Example, infrastructure: ApiResource<unknown>): Manifest {
  const { name, replicas, version, apiVersion, metadata, kinds } = example;
  const strategy = { type: 'RollingUpdate', rollingUpdate: { maxSurge: 0, maxUnavailable: 1 } };
  const isOld = apiVersion === 'v1beta1';
  const machine = {
    clusterName: CLUSTER,
    version,
    ...(isOld
      ? { nodeDrainTimeout: '1m', nodeDeletionTimeout: '5m' }
      : { deletion: { nodeDrainTimeoutSeconds: 60, nodeDeletionTimeoutSeconds: 300 } }),
    bootstrap: { configRef: referenceTo(apiVersion, kinds.bootstrapTemplates, name) },
    infrastructureRef: referenceTo(apiVersion, infrastructure, name),
  };
  const rollout = isOld ? { strategy } : { rollout: { strategy } };
  const spec = { clusterName: CLUSTER, replicas, ...rollout, template: { spec: machine } };
  return manifest(kinds.deployments, { ...metadata }, { spec });
}
