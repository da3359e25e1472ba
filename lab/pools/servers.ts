import type { Surroundings } from '../controllers/loop.js';
import { LabError } from '../errors.js';
import { LinuxNode, type NodeIdentity } from './linux-node.js';

const BUILD_MS = 100;

/** The cloud's virtual machines, each known by the UID of its infrastructure machine. */
export class Servers {
  private readonly all = new Map<string | undefined, { builtAt: number; node?: LinuxNode }>();
  private readonly holds = new Set<object>();

  constructor(private readonly lab: Surroundings) {}

  /** Creates the server if it is new. Returns how long to wait before asking again, or 0 once it runs. */
  build(id: string | undefined): number {
    const server = this.all.get(id) ?? { builtAt: Date.now() + BUILD_MS };
    this.all.set(id, server);
    if (this.holds.size > 0 && !server.node) return BUILD_MS;
    return Math.max(0, server.builtAt - Date.now());
  }

  join(id: string | undefined, identity: NodeIdentity): void {
    const server = this.all.get(id);
    if (!server || server.node) return;
    server.node = new LinuxNode(this.lab, identity);
    server.node.powerOn();
  }

  async destroy(id: string | undefined): Promise<void> {
    const node = this.all.get(id)?.node;
    await node?.powerOff();
    await node?.removeIfUnclaimed();
    this.all.delete(id);
  }

  async stop(): Promise<void> {
    for (const { node } of this.all.values()) await node?.powerOff();
  }

  /** Keeps new servers from finishing, until the returned function is called. */
  hold(): () => void {
    const hold = {};
    this.holds.add(hold);
    return () => void this.holds.delete(hold);
  }

  /** Powers a server off. The returned function powers it on again, unless it has been destroyed since. */
  async powerOff(nodeName: string): Promise<() => void> {
    const [id, { node } = {}] = [...this.all].find(([, server]) => server.node?.identity.name === nodeName) ?? [];
    if (!node) throw new LabError('Usage', `No pool has a node called ${nodeName}.`);
    await node.crash();
    return () => this.all.get(id)?.node?.powerOn();
  }
}
