import { parse } from 'yaml';
import { z } from 'zod';
import { readBundle } from '../desired-state/components/trust.js';
import { CasementError } from '../util/errors.js';
import { memoize } from '../util/memoize.js';
import type { ConfigMap } from './objects.js';

/** What a node must know about its cluster, whichever distribution supplied it. */
export const ClusterFactsSchema = z.object({
  id: z.string(),
  server: z.string(),
  caBundle: z.string(),
  clusterDNS: z.array(z.string()),
  clusterDomain: z.string(),
  /** Where the API server's client certificate has other CAs than its serving certificate. */
  kubeletClientCa: z.string().optional(),
  /** Set on OpenShift, whose pod network for Windows is OVN's hybrid overlay. */
  overlay: z.object({ serviceNetwork: z.string(), vxlanPort: z.int().optional() }).optional(),
});

export type ClusterFacts = z.infer<typeof ClusterFactsSchema>;

const ClusterInfoSchema = z.object({
  clusters: z.tuple(
    [z.object({ cluster: z.object({ server: z.string(), 'certificate-authority-data': z.string().min(1) }) })],
    z.unknown(),
  ),
});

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

/** The rest of kubeadm's kubelet configuration was written for Linux, and is not used. */
export function kubeadmFacts(id: string, clusterInfo?: ConfigMap, kubeletConfig?: ConfigMap): ClusterFacts {
  const [{ cluster }] = read(
    ClusterInfoSchema,
    clusterInfo?.data?.kubeconfig,
    'its address and CA in ConfigMap kube-public/cluster-info, key kubeconfig',
  ).clusters;
  const dns = read(
    KubeletConfigSchema,
    kubeletConfig?.data?.kubelet,
    'clusterDNS in ConfigMap kube-system/kubelet-config, key kubelet',
  );
  const caBundle = Buffer.from(cluster['certificate-authority-data'], 'base64').toString().replaceAll('\r\n', '\n');
  const { problem } = readBundle(caBundle);
  if (problem)
    throw new CasementError('ClusterFactsMissing', `The CA in kube-public/cluster-info is not valid: ${problem}.`);
  return { id, server: cluster.server, caBundle, ...dns };
}
