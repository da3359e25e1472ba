// The Kubernetes objects that Casement maintains for the nodes in its own namespace.

import { hasArtifact } from '../api/release.js';
import { NODE_MANAGER } from '../contract/names.js';
import { EXPORTER, EXPORTER_PORT } from '../desired-state/components/add-on-services.js';
import { nodeManagerObjects, runsNodeManager } from '../platforms/azure.js';
import type { DesiredConfig } from '../reconcile/fleet-config.js';

const EXPORTER_JOB = 'windows-exporter';
/** The path of the service CA in OpenShift's own Prometheus pods. */
const OPENSHIFT_SERVICE_CA = '/etc/prometheus/configmaps/serving-certs-ca-bundle/service-ca.crt';

export interface AddOn {
  kind: 'ConfigMap' | 'DaemonSet' | 'PodMonitor' | 'Secret' | 'ServiceMonitor';
  name: string;
  /** Defaults to Casement's namespace. */
  namespace?: string;
  /** Unset when the object is not wanted. */
  body?: object;
  labels?: Record<string, string>;
}

function exporterTls({ fleet, facts }: DesiredConfig, namespace: string) {
  const { tlsSecret, serverName } = fleet.spec.exporter;
  if (!tlsSecret && facts.overlay)
    return { caFile: OPENSHIFT_SERVICE_CA, serverName: `${EXPORTER_JOB}.${namespace}.svc` };
  // The kubelet's certificate names the node's address, and the cluster's CA signs it.
  if (!tlsSecret) return { caFile: '/var/run/secrets/kubernetes.io/serviceaccount/ca.crt' };
  return { ca: { secret: { name: tlsSecret, key: 'ca.crt' } }, ...(serverName && { serverName }) };
}

/** Finds its targets through the Prometheus operator's kubelet Service, which lists every node. */
function exporterMonitor(desired: DesiredConfig, namespace: string) {
  const tlsConfig = exporterTls(desired, namespace);
  const relabelings = [
    { action: 'keep', sourceLabels: ['__meta_kubernetes_node_label_kubernetes_io_os'], regex: 'windows' },
    { action: 'replace', sourceLabels: ['__meta_kubernetes_node_name'], targetLabel: 'instance' },
    {
      action: 'replace',
      sourceLabels: ['__address__'],
      regex: '(.+):[0-9]+',
      replacement: `$1:${EXPORTER_PORT}`,
      targetLabel: '__address__',
    },
    { action: 'replace', replacement: EXPORTER_JOB, targetLabel: 'job' },
  ];
  return {
    spec: {
      namespaceSelector: { matchNames: ['kube-system'] },
      selector: { matchLabels: { 'k8s-app': 'kubelet' } },
      attachMetadata: { node: true },
      endpoints: [
        { port: 'https-metrics', scheme: 'https', interval: '30s', honorLabels: true, tlsConfig, relabelings },
      ],
    },
  };
}

export function clusterAddOns(desired: DesiredConfig, namespace: string): AddOn[] {
  const { spec } = desired.fleet;
  const azure = runsNodeManager(desired.settings.platform, spec) ? nodeManagerObjects(desired) : undefined;
  const exporter = hasArtifact(desired.release, EXPORTER) ? exporterMonitor(desired, namespace) : undefined;
  return [
    { kind: 'ConfigMap', name: NODE_MANAGER, body: azure?.configMap },
    { kind: 'DaemonSet', name: NODE_MANAGER, body: azure?.daemonSet },
    { kind: 'PodMonitor', name: NODE_MANAGER, body: azure?.podMonitor, labels: spec.monitorLabels },
    { kind: 'ServiceMonitor', name: EXPORTER_JOB, body: exporter, labels: spec.monitorLabels },
  ];
}
