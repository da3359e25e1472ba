import { CasementError } from '../../model/errors.js';
import { HostSpecSchema, type HostRecord, type HostSpec, type HostStatus } from '../../model/host.js';
import type { CustomObject } from '../../model/kube-objects.js';
import { migrateHostStatus } from '../../model/migrations.js';
import { API_VERSION } from '../../model/names.js';
import { derived } from '../../model/remember.js';
import type { Kube } from '../kube/client.js';
import { tolerating } from '../kube/errors.js';
import { recordEvent } from '../kube/events.js';
import { Mirror, type Read } from '../kube/mirror.js';
import { WindowsHosts } from '../kube/resources.js';
import { updateObject } from './update.js';

const WARNINGS = ['RemovalPending', 'NotCleaned'];

const recordOf = derived(({ metadata, spec, status }: CustomObject): HostRecord => {
  return { name: metadata.name, spec: HostSpecSchema.parse(spec), status: migrateHostStatus(status) };
});

function existing(object: CustomObject | undefined, name: string): CustomObject {
  if (object) return object;
  throw new CasementError('UnknownHost', `WindowsHost ${name} has been deleted. "casement status" lists the hosts.`);
}

/** A change to a status. A field set to `undefined` is cleared. */
type StatusChange = HostStatus | ((host: HostRecord) => HostStatus);

/** The WindowsHost objects. */
export class Hosts {
  readonly objects: Mirror<CustomObject>;

  constructor(
    private readonly kube: Kube,
    private readonly namespace: string,
  ) {
    this.objects = new Mirror(kube, WindowsHosts, { namespace });
  }

  async list(read: Read = 'all'): Promise<HostRecord[]> {
    const objects = await tolerating([404], this.objects[read]());
    if (objects) return objects.map(recordOf);
    throw new CasementError(
      'NotInstalled',
      `${this.kube.transport.server} lacks Casement's CRDs. Install Casement there.`,
      { transient: true },
    );
  }

  async find(name: string): Promise<HostRecord | undefined> {
    const object = await this.objects.get(name);
    return object && recordOf(object);
  }

  async get(name: string): Promise<HostRecord> {
    return recordOf(existing(await this.objects.get(name), name));
  }

  /** Leaves a record of that name as it is. */
  async create({ name, spec, status }: HostRecord): Promise<HostRecord> {
    await tolerating([409], this.objects.create({ metadata: { name }, spec }));
    return this.updateStatus(name, (present) => ({ ...status, ...present.status }));
  }

  async updateSpec(name: string, change: Partial<HostSpec>): Promise<HostRecord> {
    const updated = await updateObject(this.objects, name, 'spec', (object) => ({
      ...recordOf(object).spec,
      ...change,
    }));
    return recordOf(existing(updated, name));
  }

  /** A new reason is also told as an Event. */
  async updateStatus(name: string, change: StatusChange): Promise<HostRecord> {
    let before: HostStatus = {};
    const updated = await updateObject(this.objects, name, 'status', (object) => {
      const host = recordOf(object);
      before = host.status;
      const status = { ...before, ...(typeof change === 'function' ? change(host) : change) };
      const moved = status.phase !== before.phase || status.reason !== before.reason;
      return moved ? { ...status, since: new Date().toISOString() } : status;
    });
    const object = existing(updated, name);
    const host = recordOf(object);
    if (host.status.reason !== before.reason) await this.tell(object, host.status);
    return host;
  }

  delete(name: string): Promise<void> {
    return this.objects.delete(name);
  }

  private async tell({ metadata: { name, uid } }: CustomObject, { phase, reason, message, since }: HostStatus) {
    const subject = { apiVersion: API_VERSION, kind: 'WindowsHost', namespace: this.namespace, name, uid };
    const isWarning = phase === 'Failed' || phase === 'Blocked' || WARNINGS.includes(reason ?? '');
    await recordEvent(this.kube, subject, { type: isWarning ? 'Warning' : 'Normal', reason, message, at: since });
  }
}
