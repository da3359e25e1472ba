// Each platform's requirements for a host, and its rules for naming the Node.

import { z } from 'zod';
import type { NodeSettings } from '../api/node-settings.js';
import type { Platform } from '../api/settings-spec.js';
import { compareVersions } from '../api/versions.js';
import type { HostFacts } from '../desired-state/observation.js';
import type { DesiredResource } from '../desired-state/resources.js';
import type { ClusterFacts } from '../kubernetes/cluster-facts.js';

const SERVER_2022 = 20348;
/** The revision that KB5012637 installs. */
const MIN_2022_REVISION = 681;
const MIN_EC2_LAUNCH = '2.0.2107';
const MAX_NODE_NAME = 63;
const MAX_COMPUTER_NAME = 15;
const METADATA_ADDRESS = '169.254.169.254';
const PUBLIC_CLOUDS = ['aws', 'azure', 'gcp'];

export const PlatformFactsSchema = z.object({
  /** Empty where instance metadata did not answer. */
  cloudHostname: z.string(),
  publicAddresses: z.array(z.string()),
  ec2Launch: z.string(),
  revision: z.int(),
  hasStaticAddress: z.boolean(),
  keepsStaticAddress: z.boolean(),
});

type PlatformFacts = z.infer<typeof PlatformFactsSchema>;

export interface HostPlatform {
  platform: Platform;
  overlay?: ClusterFacts['overlay'];
  /** The name of the host's Machine. */
  machine?: string;
  probed?: PlatformFacts;
}

/** A probe starts PowerShell, so a joined host is probed only if its cloud may change its addresses. */
export function needsProbe({ platform, overlay }: HostPlatform, hasJoined: boolean): boolean {
  return PUBLIC_CLOUDS.includes(platform) || (!hasJoined && (platform !== 'none' || !!overlay));
}

export const machineUser = (platform: Platform) => (platform === 'azure' ? 'capi' : 'Administrator');

/** vSphere and Nutanix clones keep the template's name, but a node's VM is found by name, so the host is renamed. */
const newComputerName = ({ platform, machine }: HostPlatform) =>
  ['vsphere', 'nutanix'].includes(platform) ? machine : undefined;

export const chooseComputerName = (facts: HostFacts, place: HostPlatform) =>
  (newComputerName(place) ?? facts.hostname).toLowerCase();

/** Returns the node name that the platform's cloud controller expects. */
export function chooseNodeName(facts: HostFacts, place: HostPlatform): string {
  const own = chooseComputerName(facts, place);
  // A VPC with several search domains lists a name in each.
  const [fromCloud = ''] = (place.probed?.cloudHostname ?? '').trim().toLowerCase().split(/\s+/);
  const shortened = fromCloud.replace(/\..*/, '').slice(0, MAX_NODE_NAME);
  if (place.platform === 'aws') return fromCloud || own;
  if (place.platform === 'gcp') return (fromCloud.length > MAX_NODE_NAME ? shortened : fromCloud) || own;
  return place.platform === 'vsphere' && facts.dnsSuffix ? `${own}.${facts.dnsSuffix.toLowerCase()}` : own;
}

function overlayProblems({ build }: HostFacts, probed: PlatformFacts, vxlanPort?: number): (string | false)[] {
  return [
    build < SERVER_2022 && !!vxlanPort && `the cluster has VXLAN port ${vxlanPort}, which needs Server 2022 or later`,
    build === SERVER_2022 &&
      probed.revision < MIN_2022_REVISION &&
      `it is at ${build}.${probed.revision}; install KB5012637 or a later update`,
    build < SERVER_2022 &&
      probed.hasStaticAddress &&
      !probed.keepsStaticAddress &&
      'the overlay would erase its static address; use DHCP, or set the DWORD DeviceLessNicDisabled to 1 under HKLM\\SYSTEM\\CurrentControlSet\\Services\\hns\\State and restart it',
  ];
}

export function platformProblems(facts: HostFacts, place: HostPlatform): (string | false)[] {
  const { platform, overlay, probed } = place;
  const renamed = newComputerName(place) ?? '';
  if (!probed) return [];
  return [
    ['aws', 'gcp'].includes(platform) &&
      !probed.cloudHostname &&
      `instance metadata, which names its Node on ${platform}, does not answer; check the platform, and its route to ${METADATA_ADDRESS}`,
    renamed.length > MAX_COMPUTER_NAME &&
      `on ${platform} it must be called ${renamed}, but Windows allows ${MAX_COMPUTER_NAME} characters; give the MachineSet a name of at most 9`,
    ...(overlay ? overlayProblems(facts, probed, overlay.vxlanPort) : []),
  ];
}

export function platformWarning({ platform, probed }: HostPlatform): string | undefined {
  if (platform !== 'aws' || !probed) return undefined;
  if (probed.ec2Launch && compareVersions(probed.ec2Launch, MIN_EC2_LAUNCH) >= 0) return undefined;
  const found = probed.ec2Launch ? `EC2Launch is at ${probed.ec2Launch}` : 'EC2Launch v2 is not installed';
  return `${found}. Before ${MIN_EC2_LAUNCH} a boot loses the route to instance metadata until the config daemon runs. Update the image.`;
}

export function platformResources(place: HostPlatform): DesiredResource[] {
  const name = newComputerName(place);
  if (name) return [{ kind: 'computerName', name }];
  return place.platform === 'aws' ? [{ kind: 'metadataRoute', name: `${METADATA_ADDRESS}/32` }] : [];
}

/** Adds instance metadata to `noProxy`. A proxy would answer with the credentials of its own machine. */
export function withDirectMetadata(settings: NodeSettings): NodeSettings {
  const { platform, proxy } = settings;
  if (!proxy || !PUBLIC_CLOUDS.includes(platform)) return settings;
  if (proxy.noProxy?.split(',').some((entry) => entry.trim() === METADATA_ADDRESS)) return settings;
  return { ...settings, proxy: { ...proxy, noProxy: [proxy.noProxy, METADATA_ADDRESS].filter(Boolean).join(',') } };
}
