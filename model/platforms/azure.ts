// Azure's cloud node manager, as a hostProcess DaemonSet: it must run before a node has any pod network.

import semver from 'semver';
import type { Platform, SettingsSpec } from '../api/settings-spec.js';
import { NODE_MANAGER } from '../contract/names.js';
import { buildKubeconfig } from '../desired-state/components/kubelet.js';
import { NODE_MANAGER_RULE } from '../desired-state/live.js';
import type { ClusterFacts } from '../kubernetes/cluster-facts.js';
import type { DesiredConfig } from '../reconcile/fleet-config.js';
import { fingerprint } from '../util/hash.js';

export const NODE_MANAGER_LABELS = { 'k8s-app': NODE_MANAGER };

/** The patch versions that cloud-provider-azure's chart names. Its minor version is always the cluster's. */
const PATCHES: Record<number, number | undefined> = { 28: 14, 29: 15, 30: 15, 31: 12, 32: 17, 33: 12, 34: 9, 35: 4 };

const ACCOUNT_FOLDER = 'C:\\var\\run\\secrets\\kubernetes.io\\serviceaccount';
const CONFIG_FOLDER = 'C:\\etc\\cloud-node-manager';
const CLOUD_FOLDER = 'C:\\etc\\azure-cloud-config';

export const runsNodeManager = (platform: Platform, { azure }: SettingsSpec) =>
  platform === 'azure' && azure.nodeManager.enabled;

/** Returns the metrics port to open in each host's firewall. It has no authentication, so it opens only if scraped. */
export async function scrapedPort(platform: Platform, spec: SettingsSpec, hasPodMonitors: () => Promise<boolean>) {
  const { port, exposeMetrics } = spec.azure.nodeManager;
  return runsNodeManager(platform, spec) && (exposeMetrics ?? (await hasPodMonitors())) ? port : undefined;
}

const isScraped = ({ live }: DesiredConfig) => live.resources.some(({ name }) => name === NODE_MANAGER_RULE);

export function nodeManagerImage(serverVersion: string): string {
  const minor = semver.coerce(serverVersion)?.minor ?? 0;
  const repository = `mcr.microsoft.com/oss/${minor >= 32 ? 'v2/' : ''}kubernetes/azure-cloud-node-manager`;
  return `${repository}:v1.${minor}.${PATCHES[minor] ?? 0}`;
}

/** Bypasses the API's Service address, which needs kube-proxy, which may be waiting for this node to be initialised. */
function kubeconfig({ server }: ClusterFacts): string {
  const cluster = { server, 'certificate-authority': `${ACCOUNT_FOLDER}\\ca.crt` };
  return JSON.stringify(buildKubeconfig('pod', cluster, { tokenFile: `${ACCOUNT_FOLDER}\\token` }));
}

function container(desired: DesiredConfig) {
  const { image, port, useInstanceMetadata } = desired.fleet.spec.azure.nodeManager;
  // The pod has no address of its own until the Node is initialised.
  const probe = { httpGet: { host: '127.0.0.1', port, path: '/healthz', scheme: 'HTTPS' }, timeoutSeconds: 5 };
  return {
    name: 'cloud-node-manager',
    image: image ?? nodeManagerImage(desired.serverVersion),
    command: ['%CONTAINER_SANDBOX_MOUNT_POINT%/cloud-node-manager.exe'],
    args: [
      '--node-name=$(NODE_NAME)',
      `--kubeconfig=${CONFIG_FOLDER}\\kubeconfig`,
      `--use-instance-metadata=${String(useInstanceMetadata)}`,
      ...(useInstanceMetadata ? [] : [`--cloud-config=${CLOUD_FOLDER}\\cloud-config`]),
      '--wait-routes=false',
      `--secure-port=${port}`,
      ...(isScraped(desired) ? [] : ['--bind-address=127.0.0.1']),
      // The metrics hold no secrets, and authenticating callers would need permissions far beyond the Node.
      '--authentication-skip-lookup=true',
      '--authorization-always-allow-paths=/healthz,/metrics',
      '--v=2',
    ],
    env: [{ name: 'NODE_NAME', valueFrom: { fieldRef: { apiVersion: 'v1', fieldPath: 'spec.nodeName' } } }],
    ports: [{ name: 'https-metrics', containerPort: port, hostPort: port, protocol: 'TCP' }],
    startupProbe: { ...probe, periodSeconds: 5, failureThreshold: 60 },
    livenessProbe: probe,
    readinessProbe: probe,
    resources: { requests: { cpu: '50m', memory: '50Mi' }, limits: { cpu: '2', memory: '512Mi' } },
    volumeMounts: [
      { name: 'kubeconfig', mountPath: CONFIG_FOLDER, readOnly: true },
      { name: 'cloud-config', mountPath: CLOUD_FOLDER, readOnly: true },
    ],
  };
}

export function nodeManagerObjects(desired: DesiredConfig) {
  const { cloudConfigSecret } = desired.fleet.spec.azure.nodeManager;
  const selector = { matchLabels: NODE_MANAGER_LABELS };
  const annotations = {
    'cluster-autoscaler.kubernetes.io/daemonset-pod': 'true',
    // It reads its kubeconfig once, so a new API address must replace its pods.
    'casement.dev/kubeconfig': fingerprint(kubeconfig(desired.facts)),
  };
  const pod = {
    serviceAccountName: NODE_MANAGER,
    priorityClassName: 'system-node-critical',
    nodeSelector: { 'kubernetes.io/os': 'windows' },
    tolerations: [{ operator: 'Exists' }],
    hostNetwork: true,
    securityContext: { windowsOptions: { hostProcess: true, runAsUserName: 'NT AUTHORITY\\system' } },
    containers: [container(desired)],
    volumes: [
      { name: 'kubeconfig', configMap: { name: NODE_MANAGER } },
      { name: 'cloud-config', secret: { secretName: cloudConfigSecret, optional: true } },
    ],
  };
  const template = { metadata: { labels: NODE_MANAGER_LABELS, annotations }, spec: pod };
  // Each pod generates a self-signed certificate, which cannot be verified.
  const endpoint = { port: 'https-metrics', scheme: 'https', tlsConfig: { insecureSkipVerify: true } };
  return {
    configMap: { data: { kubeconfig: kubeconfig(desired.facts) } },
    daemonSet: { spec: { selector, template } },
    podMonitor: isScraped(desired) ? { spec: { selector, podMetricsEndpoints: [endpoint] } } : undefined,
  };
}
