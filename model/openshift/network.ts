import ipaddr from 'ipaddr.js';
import { z } from 'zod';
import type { ClusterFacts } from '../kubernetes/cluster-facts.js';
import { optional, readObject, unusable } from './objects.js';

const NETWORK = 'Network.config.openshift.io cluster';
const OPERATOR = 'Network.operator.openshift.io cluster';
const RESERVED = ipaddr.IPv4.parseCIDR('240.0.0.0/4');
const DNS_ADDRESS_OFFSET = 10;

const NetworkSchema = z.object({
  spec: z.object({ networkType: z.string().optional(), serviceNetwork: z.array(z.string()).min(1) }),
});

const OperatorNetworkSchema = z.object({
  spec: optional({
    defaultNetwork: optional({
      ovnKubernetesConfig: optional({
        hybridOverlayConfig: optional({
          hybridClusterNetwork: z.array(z.object({ cidr: z.string() })).optional(),
          hybridOverlayVXLANPort: z.int().min(1).max(65535).optional(),
        }),
      }),
    }),
  }),
});

const refuse = (what: string, fault: string) => unusable(what, fault, 'UnsupportedNetwork');

function readNetwork(what: string, cidr: string): ipaddr.IPv4 {
  if (!ipaddr.IPv4.isValidCIDRFourPartDecimal(cidr))
    throw refuse(what, `has ${cidr}, but Windows nodes need an IPv4 network`);
  const first = ipaddr.IPv4.networkAddressFromCIDR(cidr);
  if (first.match(RESERVED)) throw refuse(what, `has ${cidr}, but Windows does not route 240.0.0.0/4`);
  return first;
}

/** Reads the DNS address and overlay. Throws without OVN's hybrid overlay, OpenShift's only pod network for Windows. */
export function networkFacts(network: unknown, operator: unknown): Pick<ClusterFacts, 'clusterDNS' | 'overlay'> {
  const { networkType = 'unset', serviceNetwork: networks } = readObject(NetworkSchema, network, NETWORK).spec;
  const [serviceNetwork = ''] = networks;
  if (networkType !== 'OVNKubernetes')
    throw refuse(NETWORK, `has networkType ${networkType}, but Windows nodes need OVNKubernetes`);
  const { spec } = readObject(OperatorNetworkSchema, operator, OPERATOR);
  const { hybridClusterNetwork = [], hybridOverlayVXLANPort } =
    spec?.defaultNetwork?.ovnKubernetesConfig?.hybridOverlayConfig ?? {};
  if (hybridClusterNetwork.length === 0) {
    const field = 'spec.defaultNetwork.ovnKubernetesConfig.hybridOverlayConfig.hybridClusterNetwork';
    throw refuse(OPERATOR, `has no hybrid networking, which Windows nodes need: set ${field}`);
  }
  for (const { cidr } of hybridClusterNetwork) readNetwork(OPERATOR, cidr);
  const dns = Buffer.from(readNetwork(NETWORK, serviceNetwork).toByteArray());
  dns.writeUInt32BE(dns.readUInt32BE() + DNS_ADDRESS_OFFSET);
  return { clusterDNS: [dns.join('.')], overlay: { serviceNetwork, vxlanPort: hybridOverlayVXLANPort } };
}
