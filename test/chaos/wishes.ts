import { WindowsFleets, WindowsReleases } from '../../clients/kube/resources.js';
import { FLEET, NAMESPACE } from '../../lab/names.js';
import type { ReleaseRecipe } from '../../lab/releases.js';
import { hostAt } from '../support/engine.js';
import { addRelease, listHosts, patchFleet, RELEASES, type Lab, type LabHost } from '../support/lab.js';
import { FIRST_LISTED } from './schedule.js';

/** Short enough for a run of minutes to see what follows each wait. */
const SETTINGS = {
  removalGrace: '5s',
  drain: { timeout: '1m' },
  node: { readyTimeout: '45s', settleFor: '1s' },
};

/** What the administrator asks for, kept as a GitOps tool would keep it, so that a deleted object can come back. */
export class Wishes {
  listed: LabHost[];
  release: ReleaseRecipe = RELEASES.next;
  private patch = 3;
  private isRenamed = false;
  /** Entries keep these addresses while hosts swap theirs. */
  private readonly addresses: Map<LabHost, string>;
  private deletedFleet: object | undefined;
  private deletedRelease: object | undefined;

  constructor(private readonly lab: Lab) {
    this.listed = FIRST_LISTED.map((index) => hostAt(lab, index));
    this.addresses = new Map(lab.hosts.map((host) => [host, host.address]));
  }

  async begin(): Promise<void> {
    await hostAt(this.lab, 0).listenOn('127.0.0.1');
    await patchFleet(this.lab, { ...SETTINGS, release: this.release.name });
    await this.list(this.listed);
  }

  /** Entries declare their host keys. Otherwise first contact during a swap would rightly pin the wrong one. */
  async list(hosts: LabHost[]): Promise<void> {
    this.listed = hosts;
    const entries = hosts.map((host) => [
      this.isRenamed && host === hostAt(this.lab, 0) ? 'localhost' : this.addresses.get(host),
      `username=${host.username}\nhostKey=${host.hostKey}`,
    ]);
    await listHosts(this.lab, Object.fromEntries(entries));
  }

  /** The first host goes by its name, or by its address again. */
  async rename(): Promise<void> {
    this.isRenamed = !this.isRenamed;
    await this.list(this.listed);
  }

  async newRelease(kubeletDefect?: ReleaseRecipe['kubeletDefect']): Promise<string> {
    const kubernetes = `v1.34.${++this.patch}`;
    this.release = { name: kubernetes, kubernetes, containerd: `2.1.${5 + (this.patch >> 3)}`, kubeletDefect };
    await addRelease(this.lab, this.release);
    if (!this.deletedFleet) await patchFleet(this.lab, { release: kubernetes });
    return kubernetes;
  }

  async deleteFleet(): Promise<void> {
    const fleets = this.lab.kube.of(WindowsFleets, NAMESPACE);
    this.deletedFleet = (await fleets.get(FLEET))?.spec as object;
    await fleets.delete(FLEET);
  }

  async restoreFleet(): Promise<void> {
    const spec = { ...this.deletedFleet, release: this.release.name };
    this.deletedFleet = undefined;
    await this.lab.kube.of(WindowsFleets, NAMESPACE).create({ metadata: { name: FLEET }, spec });
  }

  async deleteRelease(): Promise<void> {
    const releases = this.lab.kube.of(WindowsReleases, NAMESPACE);
    const { name } = this.release;
    this.deletedRelease = { metadata: { name }, spec: (await releases.get(name))?.spec };
    await releases.delete(name);
  }

  async restoreRelease(): Promise<void> {
    await this.lab.kube.of(WindowsReleases, NAMESPACE).create({ ...this.deletedRelease });
  }
}
