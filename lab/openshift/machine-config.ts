// What the Machine Config Operator renders for Linux workers.

import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { stringify } from 'yaml';
import type { Kube } from '../../clients/kube/client.js';
import type { Platform } from '../cloud/platforms.js';
import { base64 } from '../cluster/kubeconfig.js';
import { MachineConfigs } from './resources.js';

const CLOUD_CONFIG_PATH = '/etc/kubernetes/cloud.conf';
export const ECR_CONFIG_PATH = '/etc/kubernetes/credential-providers/ecr-credential-provider.yaml';

export type Encoding = 'plain' | 'base64' | 'gzip';

export interface Rendering {
  platform: Platform;
  /** Contents by path, over the platform's own. */
  files?: Record<string, string>;
  /** For every file. Unless given, the files use all three. */
  encoding?: Encoding;
  /** The kubelet's cloud flags, in place of the platform's. */
  cloudFlags?: string[];
}

export const ECR_CONFIG = {
  apiVersion: 'kubelet.config.k8s.io/v1',
  kind: 'CredentialProviderConfig',
  providers: [
    {
      name: 'ecr-credential-provider',
      apiVersion: 'credentialprovider.kubelet.k8s.io/v1',
      defaultCacheDuration: '12h',
      matchImages: ['*.dkr.ecr.*.amazonaws.com', '*.dkr.ecr.*.amazonaws.com.cn', '*.dkr.ecr-fips.*.amazonaws.com'],
    },
  ],
};

const PLATFORM_FILES: Partial<Record<Platform, Record<string, string>>> = {
  aws: { [ECR_CONFIG_PATH]: stringify(ECR_CONFIG) },
  azure: { [CLOUD_CONFIG_PATH]: JSON.stringify({ cloud: 'AzurePublicCloud', resourceGroup: 'lab' }, null, '\t') },
  gcp: { [CLOUD_CONFIG_PATH]: '[global]\nproject-id = lab\nregional = true\n' },
  vsphere: { [CLOUD_CONFIG_PATH]: '[Global]\nsecret-name = "vsphere-creds"\nsecret-namespace = "kube-system"\n' },
};

const LINUX_FILES = {
  '/etc/kubernetes/kubelet.conf': 'kind: KubeletConfiguration\ncgroupDriver: systemd\n',
  '/etc/containers/registries.conf': "unqualified-search-registries = ['registry.access.redhat.com']\n",
};

const USUAL_ENCODINGS: Partial<Record<string, Encoding>> = { [CLOUD_CONFIG_PATH]: 'gzip', [ECR_CONFIG_PATH]: 'plain' };

/** Leaves an outdated rendering for workers, the present one, and a master's that is no older. */
export async function installMachineConfigs(kube: Kube, platform: Platform): Promise<void> {
  const inTree = [`--cloud-provider=${platform}`, `--cloud-config=${CLOUD_CONFIG_PATH}`];
  const outdated = { platform, cloudFlags: inTree, files: { [CLOUD_CONFIG_PATH]: '', [ECR_CONFIG_PATH]: '' } };
  await create(kube, 'rendered-worker', outdated);
  await renderWorkerConfig({ kube }, { platform });
  await create(kube, 'rendered-master', outdated);
}

/** Adds a rendering that is newer than every other, and gives its name. */
export async function renderWorkerConfig({ kube }: { kube: Kube }, rendering: Rendering): Promise<string> {
  const times = (await kube.of(MachineConfigs).list()).map(({ metadata }) => metadata.creationTimestamp ?? '');
  // Creation times have whole seconds.
  const nextSecond = Math.max(0, ...times.map(Date.parse)) + 1000;
  while (Date.now() < nextSecond) await sleep(nextSecond - Date.now());
  return create(kube, 'rendered-worker', rendering, times.length);
}

async function create(kube: Kube, prefix: string, rendering: Rendering, serial = 0): Promise<string> {
  const spec = { config: ignition(rendering), kernelType: 'default', fips: false };
  const name = `${prefix}-${createHash('md5')
    .update(JSON.stringify([spec, serial]))
    .digest('hex')}`;
  await kube.of(MachineConfigs).create({ metadata: { name }, spec });
  return name;
}

function ignition({ platform, files, encoding, cloudFlags }: Rendering) {
  const flags = cloudFlags ?? [`--cloud-provider=${platform === 'none' ? '' : 'external'}`];
  const all = Object.entries({ ...LINUX_FILES, ...PLATFORM_FILES[platform], ...files });
  return {
    ignition: { version: '3.4.0' },
    storage: {
      files: all.map(([path, text]) => {
        return { path, mode: 0o644, overwrite: true, contents: source(text, encoding ?? USUAL_ENCODINGS[path]) };
      }),
    },
    systemd: {
      units: [
        { name: 'crio.service', dropins: [{ name: '10-mco-default-env.conf', contents: '' }] },
        { name: 'kubelet.service', enabled: true, contents: kubeletUnit(flags) },
      ],
    },
  };
}

function source(text: string, encoding: Encoding = 'base64') {
  if (encoding === 'plain') return { compression: '', source: `data:,${encodeURIComponent(text)}` };
  if (encoding === 'gzip') return { compression: 'gzip', source: `data:;base64,${gzipSync(text).toString('base64')}` };
  return { compression: '', source: `data:text/plain;charset=utf-8;base64,${base64(text)}` };
}

function kubeletUnit(cloudFlags: string[]): string {
  const command = [
    'ExecStart=/usr/local/bin/kubenswrapper',
    '/usr/bin/kubelet',
    '--config=/etc/kubernetes/kubelet.conf',
    '--bootstrap-kubeconfig=/etc/kubernetes/kubeconfig',
    '--node-labels=node-role.kubernetes.io/worker,node.openshift.io/os_id=${ID}',
    '--node-ip=${KUBELET_NODE_IP}',
    ...cloudFlags,
    '--volume-plugin-dir=/etc/kubernetes/kubelet-plugins/volume/exec',
    '',
    '--v=${KUBELET_LOG_LEVEL}',
  ];
  return [
    '[Unit]\nDescription=Kubernetes Kubelet\nRequires=crio.service',
    '[Service]\nType=notify\nExecStartPre=/bin/mkdir --parents /etc/kubernetes/manifests',
    command.join(' \\\n      '),
    'Restart=always\nRestartSec=10',
    '[Install]\nWantedBy=multi-user.target\n',
  ].join('\n\n');
}
