import path from 'node:path';
import { cloudFacts, chooseNodeName, type Platform } from './cloud/platforms.js';
import { LabError } from './errors.js';
import { startHost, type HostProfile, type PowerShell, type SimulatedHost } from './host/index.js';
import { loadProgram } from './programs/index.js';
import { followAddresses } from './programs/listening.js';

/** As many as its subnet has addresses. */
const MOST_HOSTS = 254;

export type LabHost = SimulatedHost & { readonly nodeName: string };

/** The host name is `win-N` and the user `Administrator` unless given. */
export type LabProfile = Partial<HostProfile> & {
  username?: string;
  /** The name that its Node should get, where that is not the name that it has now. */
  nodeName?: string;
};

/** Hosts asked for by number differ in the ways that real ones do. */
export function variedProfile(number: number): LabProfile {
  switch (number % 3) {
    case 2:
      return {
        hostname: `WIN-${number}`,
        dnsSuffix: 'lab.example',
        defaultShell: 'powershell',
        language: 'de',
        defender: 'disabled',
        build: 26100,
      };
    case 0:
      return { otherAddresses: [`192.0.2.${number}`], defender: 'absent', build: 17763 };
    default:
      return {};
  }
}

/** As when a DHCP server hands each the other's lease. Their host keys stay their own. */
export async function swapAddresses(one: SimulatedHost, other: SimulatedHost): Promise<void> {
  if (one === other) throw new LabError('Usage', 'A host cannot swap addresses with itself.');
  const [first, second] = [one.address, other.address];
  const [moveOne, moveOther] = [one.releaseAddress(), other.releaseAddress()];
  await Promise.all([moveOne(second), moveOther(first)]);
  followAddresses();
}

interface Shared {
  folder: string;
  port: number;
  publicKey: string;
  powershell: PowerShell;
  platform: Platform;
}

/** A lab's hosts: one loopback subnet, one SSH port, one key. */
export class Hosts {
  readonly all: LabHost[] = [];
  private readonly subnet: string;
  private count = 0;

  constructor(private readonly shared: Shared) {
    // A node's programs listen on fixed ports, so labs that run side by side must not share addresses.
    this.subnet = `127.${shared.port >> 8}.${shared.port & 255}`;
  }

  async add({ username = 'Administrator', nodeName, ...profile }: LabProfile = {}): Promise<LabHost> {
    const number = ++this.count;
    if (number > MOST_HOSTS) throw new LabError('Usage', `A lab holds at most ${MOST_HOSTS} hosts.`);
    const hostname = profile.hostname ?? `win-${number}`;
    const { platform } = this.shared;
    const cloud = profile.cloud ?? (platform === 'none' ? undefined : cloudFacts(platform, hostname));
    const host = await startHost({
      dir: path.join(this.shared.folder, String(number)),
      address: `${this.subnet}.${number}`,
      port: this.shared.port,
      username,
      authorizedKeys: [this.shared.publicKey],
      powershell: this.shared.powershell,
      loadProgram,
      profile: { ...profile, hostname, cloud },
    });
    const labHost = Object.assign(host, { nodeName: nodeName ?? chooseNodeName({ hostname, cloud }) });
    this.all.push(labHost);
    return labHost;
  }

  async stop(): Promise<void> {
    await Promise.all(this.all.map((host) => host.stop()));
  }
}
