import type { Kube } from '../kube/client.js';
import { Claims } from './claims.js';
import { Hosts } from './hosts.js';
import { HostNodes } from './nodes.js';
import { Settings } from './settings.js';
import { Slots } from './slots.js';

/** Casement's state in one cluster. */
export class Cluster {
  readonly settings: Settings;
  readonly hosts: Hosts;
  readonly nodes: HostNodes;
  readonly claims: Claims;
  readonly slots: Slots;

  constructor(
    readonly kube: Kube,
    readonly name: string,
    readonly namespace: string,
  ) {
    this.settings = new Settings(kube, namespace);
    this.hosts = new Hosts(kube, namespace);
    this.nodes = new HostNodes(kube);
    this.claims = new Claims(kube, namespace);
    this.slots = new Slots(kube, namespace, this.nodes);
  }
}
