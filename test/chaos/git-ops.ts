import { isDeepStrictEqual } from 'node:util';
import { ConfigMaps, Secrets, WindowsFleets, WindowsReleases } from '../../clients/kube/resources.js';
import { FLEET, INSTANCES, NAMESPACE } from '../../lab/names.js';
import { withPayload, type ReleaseRecipe } from '../../lab/releases/releases.js';
import { hostAt } from '../support/engine.js';
import { addRelease, listHosts, patchFleet, RELEASES, type Lab, type LabHost } from '../support/lab.js';
import { FIRST_LISTED, PROBATION_MS } from './schedule.js';

/** Short enough for a run of minutes to see what follows each wait. The grace outlasts a deleted ConfigMap. */
const SETTINGS = {
  removalGrace: '40s',
  drain: { timeout: '1m' },
  node: { readyTimeout: '45s', settleFor: '1s' },
  rollout: { probation: `${PROBATION_MS}ms` },
};

const KEY_SECRET = 'cloud-private-key';

/** What the administrator asks for, kept as a GitOps tool would keep it, so that a deleted object can come back. */
export class GitOps {
  listed: LabHost[];
  release: ReleaseRecipe = RELEASES.next;
  /** When each host was last left out of the list on purpose. */
  readonly unlistedAt = new Map<LabHost, number>();
  private patch = 3;
  private isRenamed = false;
  private mistyped?: LabHost;
  /** Entries keep these addresses while hosts swap theirs. */
  private readonly addresses: Map<LabHost, string>;
  private readonly deleted = new Map<string, object>();
  /** Edits that are made once the fleet is back. */
  private readonly putOff: object[] = [];

  constructor(
    private readonly lab: Lab,
    private readonly isOpenShift: boolean,
  ) {
    this.listed = FIRST_LISTED.map((index) => hostAt(lab, index));
    this.addresses = new Map(lab.hosts.map((host) => [host, host.address]));
  }

  async begin(): Promise<void> {
    await hostAt(this.lab, 0).listenOn('127.0.0.1');
    await this.edit({ ...SETTINGS, release: this.release.name });
    await this.list(this.listed);
  }

  async edit(spec: object): Promise<void> {
    if (this.deleted.has(FLEET)) this.putOff.push(spec);
    else await patchFleet(this.lab, spec);
  }

  /** Entries declare their host keys. Otherwise first contact during a swap would rightly pin the wrong one. */
  async list(hosts: LabHost[]): Promise<void> {
    for (const host of this.addresses.keys()) {
      if (!hosts.includes(host) || !this.listed.includes(host)) this.unlistedAt.set(host, Date.now());
    }
    this.listed = hosts;
    const entries = hosts.map((host) => [this.addressOf(host), `username=${host.username}\nhostKey=${host.hostKey}`]);
    if (!this.deleted.has(INSTANCES)) await listHosts(this.lab, Object.fromEntries(entries));
  }

  /** The first host goes by its name, or by its address again. */
  async rename(): Promise<void> {
    this.isRenamed = !this.isRenamed;
    await this.list(this.listed);
  }

  /** Gives its entry an address at which nothing answers. With no host, it corrects the slip. */
  async mistype(host?: LabHost): Promise<void> {
    this.mistyped = host;
    await this.list(this.listed);
  }

  /** Each has its own containerd, so that going back restarts the CNI's pod. */
  async newRelease(kubeletDefect?: ReleaseRecipe['kubeletDefect']): Promise<string> {
    const kubernetes = `v1.34.${++this.patch}`;
    const recipe = { name: kubernetes, kubernetes, containerd: `2.1.${this.patch + 2}`, kubeletDefect };
    await addRelease(this.lab, this.isOpenShift ? withPayload(recipe) : recipe);
    await this.name(recipe);
    return kubernetes;
  }

  async name(release: ReleaseRecipe): Promise<void> {
    if (!isDeepStrictEqual(release, this.release)) await this.edit({ release: (this.release = release).name });
  }

  async deleteFleet(): Promise<void> {
    const fleets = this.lab.kube.of(WindowsFleets, NAMESPACE);
    this.deleted.set(FLEET, { metadata: { name: FLEET }, spec: (await fleets.get(FLEET))?.spec });
    await fleets.delete(FLEET);
  }

  async restoreFleet(): Promise<void> {
    await this.lab.kube.of(WindowsFleets, NAMESPACE).create(this.takeDeleted(FLEET));
    for (const spec of this.putOff.splice(0)) await this.edit(spec);
  }

  async deleteRelease(): Promise<void> {
    const releases = this.lab.kube.of(WindowsReleases, NAMESPACE);
    const { name } = this.release;
    this.deleted.set('release', { metadata: { name }, spec: (await releases.get(name))?.spec });
    await releases.delete(name);
  }

  async restoreRelease(): Promise<void> {
    await this.lab.kube.of(WindowsReleases, NAMESPACE).create(this.takeDeleted('release'));
  }

  async deleteList(): Promise<void> {
    this.deleted.set(INSTANCES, {});
    await this.lab.kube.of(ConfigMaps, NAMESPACE).delete(INSTANCES);
  }

  async restoreList(): Promise<void> {
    this.takeDeleted(INSTANCES);
    await this.list(this.listed);
  }

  /** As when a key with a passphrase is saved. With no text, the right key is put back. */
  async saveKey(text = this.lab.privateKey): Promise<void> {
    await this.lab.kube.of(Secrets, NAMESPACE).patch(KEY_SECRET, { data: { 'private-key.pem': btoa(text) } });
  }

  private takeDeleted(key: string): object {
    const object = this.deleted.get(key) ?? {};
    this.deleted.delete(key);
    return object;
  }

  private addressOf(host: LabHost): string {
    const address = this.addresses.get(host) ?? '';
    if (host === this.mistyped) return address.replace(/\d+$/, (last) => `${Number(last) + 100}`);
    return this.isRenamed && host === hostAt(this.lab, 0) ? 'localhost' : address;
  }
}
