import { createHash } from 'node:crypto';
import type { Cloud } from '../host/index.js';

export type Platform = Cloud['platform'] | 'none';

const PLACES = {
  aws: { instanceType: 'm5.xlarge', region: 'us-east-1', zone: 'us-east-1a' },
  azure: { instanceType: 'Standard_D4s_v3', region: 'eastus', zone: 'eastus-1' },
  gcp: { instanceType: 'n2-standard-4', region: 'us-central1', zone: 'us-central1-a' },
  vsphere: { instanceType: 'vsphere-vm.cpu-4.mem-16gb.os-win', region: '', zone: '' },
  nutanix: { instanceType: 'ahv-vm', region: 'prism-central', zone: 'prism-element' },
};

/** What a platform knows of the instance with this host name. */
export function cloudFacts(platform: Cloud['platform'], hostname: string): Cloud {
  const hex = createHash('sha256').update(hostname).digest('hex');
  const uuid = hex.replace(/^(.{8})(.{4})(.{4})(.{4})(.{12}).*/, '$1-$2-$3-$4-$5');
  const ids = { aws: `i-${hex.slice(0, 17)}`, gcp: String(parseInt(hex.slice(0, 12), 16)) };
  const instanceId = platform === 'aws' || platform === 'gcp' ? ids[platform] : uuid;
  return { platform, instanceId, hostname: hostname.toLowerCase(), ...PLACES[platform] };
}

/** The name by which a platform's controller finds an instance. */
export function chooseNodeName({ hostname, cloud }: { hostname: string; cloud?: Cloud }): string {
  return (cloud?.platform === 'aws' || cloud?.platform === 'gcp' ? cloud.hostname : hostname).toLowerCase();
}

export function formatProviderId({ platform, instanceId, hostname, zone }: Cloud): string {
  switch (platform) {
    case 'aws':
      return `aws:///${zone}/${instanceId}`;
    case 'azure':
      return `azure:///subscriptions/lab/resourceGroups/lab/providers/Microsoft.Compute/virtualMachines/${hostname}`;
    case 'gcp':
      return `gce://lab/${zone}/${hostname.replace(/\..*/, '')}`;
    default:
      return `${platform}://${instanceId}`;
  }
}
