// OVN-Kubernetes' control plane: a subnet for each Windows node, and the approval of its overlay's certificates.

import ipaddr from 'ipaddr.js';
import type { Kube } from '../../../clients/kube/client.js';
import { CertificateSigningRequests, Nodes } from '../../../clients/kube/resources.js';
import type { CertificateSigningRequest, Node } from '../../../model/kubernetes/objects.js';
import type { Controller } from '../../controllers/loop.js';
import { OperatorNetworks, SUBNET_ANNOTATION } from '../resources.js';
import { parseRequest, decide, isDecided, sameMembers } from './requests.js';

const NAME_PREFIX = 'system:ovn-node';
const GROUPS = ['system:nodes', 'system:ovn-nodes', 'system:authenticated'];
const LONGEST_SECONDS = 365 * 24 * 3600;

const nodeSubnet = ({ metadata }: Node) => metadata.annotations?.[SUBNET_ANNOTATION];

export function subnetAllocator(kube: Kube): Controller<Node> {
  // Counting up, as the real one does, gives a node that joins again another subnet.
  let next = 0;
  return {
    name: 'ovn-subnets',
    of: kube.of(Nodes),
    selector: { labelSelector: 'kubernetes.io/os=windows' },
    alsoOn: [kube.of(OperatorNetworks)],
    async reconcile(node) {
      if (nodeSubnet(node)) return;
      const config = (await kube.of(OperatorNetworks).get('cluster'))?.spec?.defaultNetwork?.ovnKubernetesConfig;
      const range = config?.hybridOverlayConfig?.hybridClusterNetwork?.[0];
      if (!range) return;
      const annotations = { [SUBNET_ANNOTATION]: nthSubnet(range, next++) };
      await kube.of(Nodes).patch(node.metadata.name, { metadata: { annotations } });
    },
  };
}

function nthSubnet({ cidr, hostPrefix }: { cidr: string; hostPrefix: number }, index: number): string {
  const [start, prefix] = ipaddr.IPv4.parseCIDR(cidr);
  if (index >= 2 ** (hostPrefix - prefix)) throw new Error(`no subnets are left in ${cidr}`);
  const bytes = Buffer.from(start.octets);
  bytes.writeUInt32BE(bytes.readUInt32BE() + index * 2 ** (32 - hostPrefix));
  return `${bytes.join('.')}/${hostPrefix}`;
}

export function overlayApprover(kube: Kube): Controller<CertificateSigningRequest> {
  return {
    name: 'ovn-approver',
    of: kube.of(CertificateSigningRequests),
    selector: { fieldSelector: 'spec.signerName=kubernetes.io/kube-apiserver-client' },
    async reconcile(request) {
      if (isDecided(request) || !parseRequest(request).commonName.startsWith(NAME_PREFIX)) return;
      const message = objectionTo(request);
      const denied = { type: 'Denied', reason: 'CSRDenied', message };
      await decide(kube, request, message ? denied : { type: 'Approved', reason: 'AutoApproved' });
    },
  };
}

function objectionTo(request: CertificateSigningRequest): string | undefined {
  const { username = '', groups = [], usages } = request.spec;
  const { expirationSeconds = Infinity } = request.spec as { expirationSeconds?: number };
  const { commonName, organizations } = parseRequest(request);
  const node = /^system:(?:ovn-)?node:([^:]+)$/.exec(username)?.[1];
  if (!node || groups.some((group) => !GROUPS.includes(group))) return `${username} is not a node`;
  if (commonName !== `${NAME_PREFIX}:${node}`) return `${username} may not ask for ${commonName}`;
  if (!sameMembers(organizations, ['system:ovn-nodes'])) return 'the organisation must be system:ovn-nodes';
  if (!sameMembers(usages, ['digital signature', 'client auth'])) return 'unexpected usages';
  return expirationSeconds > LONGEST_SECONDS ? 'the lifetime must be given, and be at most a year' : undefined;
}
