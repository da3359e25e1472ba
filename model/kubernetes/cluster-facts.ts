import { parse } from 'yaml';
import { z } from 'zod';
import { readBundle } from '../desired-state/components/trust.js';
import { CasementError } from '../util/errors.js';
import { memoize } from '../util/memoize.js';
import type { ConfigMap } from './objects.js';

/** What a node must know about its cluster, whichever distribution supplied it. */
export const ClusterFactsSchema = z.object({
  id: z.string().describe('The UID of the namespace kube-system, which identifies the cluster.'),
  server: z.string().describe('The URL of the API server.'),
  caBundle: z.string().describe('The CAs that verify the API server.'),
  clusterDNS: z.array(z.string()).describe("The addresses of the cluster's DNS service."),
  clusterDomain: z.string().describe('The DNS domain of the cluster.'),
  kubeletClientCa: z
    .string()
    .optional()
    .describe("The CAs that verify the API server's client certificate, if they differ from caBundle."),
  overlay: z
    .object({
      serviceNetwork: z.string().describe('The network of the Services.'),
      vxlanPort: z.int().optional().describe('The VXLAN port, if the cluster sets one.'),
    })
    .optional()
    .describe("On OpenShift, the settings of OVN's hybrid overlay, which is the pod network for Windows."),
});

export type ClusterFacts = z.infer<typeof ClusterFactsSchema>;

const CLUSTER_INFO = 'its address and CA in ConfigMap kube-public/cluster-info, key kubeconfig';
const ClusterInfoSchema = z.object({
  clusters: z.tuple(
    [z.object({ cluster: z.object({ server: z.string(), 'certificate-authority-data': z.string().min(1) }) })],
    z.unknown(),
  ),
});

const KUBELET_CONFIG = 'clusterDNS in ConfigMap kube-system/kubelet-config, key kubelet';
const KubeletConfigSchema = z.object({
  clusterDNS: z.array(z.string()).min(1),
  clusterDomain: z.string().default('cluster.local'),
});

const parseYaml = memoize((text: string): unknown => parse(text, { logLevel: 'error' }));

function read<T>(schema: z.ZodType<T>, text: string | undefined, needed: string): T {
  try {
    return schema.parse(parseYaml(text ?? ''));
  } catch {
    const message = `The cluster does not publish ${needed}. kubeadm makes it; on other clusters, create it by hand.`;
    throw new CasementError('ClusterFactsMissing', message);
  }
}

/** Reads the facts from kubeadm's ConfigMaps. Only DNS is taken from its kubelet config, which is written for Linux. */
export function kubeadmFacts(id: string, clusterInfo?: ConfigMap, kubeletConfig?: ConfigMap): ClusterFacts {
  const [{ cluster }] = read(ClusterInfoSchema, clusterInfo?.data?.kubeconfig, CLUSTER_INFO).clusters;
  const dns = read(KubeletConfigSchema, kubeletConfig?.data?.kubelet, KUBELET_CONFIG);
  const caBundle = Buffer.from(cluster['certificate-authority-data'], 'base64').toString().replaceAll('\r\n', '\n');
  const { problem } = readBundle(caBundle);
  if (!problem) return { id, server: cluster.server, caBundle, ...dns };
  throw new CasementError('ClusterFactsMissing', `The CA in kube-public/cluster-info is not valid: ${problem}.`);
}
