// The instance that each platform makes for a Machine.

import { cloudFacts } from '../cloud/platforms.js';
import type { Cloud } from '../host/index.js';
import type { LabProfile } from '../hosts.js';
import type { MachineObject } from './resources.js';

/** JSON, on a Machine: how its image differs from the usual host. */
export const PROFILE_ANNOTATION = 'lab.casement.dev/host-profile';
const TEMPLATE_HOSTNAME = 'WIN-TEMPLATE';

const LONGEST_COMPUTER_NAME = 15;
const LONGEST_GCP_NODE_NAME = 63;

export interface Instance {
  profile: LabProfile & { cloud: Cloud };
  /** The Machine's addresses that are names. */
  names: { type: string; address: string }[];
}

interface Naming {
  /** What Windows calls itself at the first boot. */
  hostname: string;
  metadataName: string;
  nodeName?: string;
  internalDns: string[];
}

/** An Error when the platform refuses to make it. */
export function planInstance(
  platform: Cloud['platform'],
  { metadata }: MachineObject,
  serial: number,
): Instance | Error {
  if (platform === 'azure' && metadata.name.length > LONGEST_COMPUTER_NAME) {
    return new Error(`A Windows computer name cannot be more than ${LONGEST_COMPUTER_NAME} characters long.`);
  }
  const { hostname, metadataName, nodeName = metadataName, internalDns } = naming(platform, metadata.name, serial);
  const image = JSON.parse(metadata.annotations?.[PROFILE_ANNOTATION] ?? '{}') as LabProfile;
  const username = platform === 'azure' ? 'capi' : 'Administrator';
  const suffixed = platform === 'vsphere' && image.dnsSuffix ? `${nodeName}.${image.dnsSuffix}` : nodeName;
  return {
    profile: { hostname, username, ...image, nodeName: suffixed, cloud: cloudFacts(platform, metadataName) },
    names: [...new Set([...internalDns, suffixed])].map((address) => ({ type: 'InternalDNS', address })),
  };
}

function naming(platform: Cloud['platform'], name: string, serial: number): Naming {
  switch (platform) {
    case 'aws': {
      const hostname = `EC2AMAZ-${serial.toString(36).toUpperCase().padStart(7, 'L')}`;
      return { hostname, metadataName: `ip-10-0-128-${serial}.ec2.internal`, internalDns: [] };
    }
    case 'gcp': {
      const metadataName = `${name}.c.lab.internal`;
      return {
        hostname: name.slice(0, LONGEST_COMPUTER_NAME).replace(/-+$/, ''),
        metadataName,
        nodeName: metadataName.length > LONGEST_GCP_NODE_NAME ? name : metadataName,
        internalDns: [`${name}.us-central1-a.c.lab.internal`, metadataName, name],
      };
    }
    case 'azure':
      return { hostname: name, metadataName: name, internalDns: [name, `${name}.internal.cloudapp.net`] };
    default:
      return { hostname: TEMPLATE_HOSTNAME, metadataName: name, internalDns: [name] };
  }
}
