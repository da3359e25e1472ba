import { LRUCache } from 'lru-cache';
import { API_GROUP } from '../../model/contract/names.js';
import type { KubeObject, Metadata } from '../../model/kubernetes/objects.js';
import { fingerprint } from '../../model/util/hash.js';
import { isRecord, mergeJson } from '../../model/util/json.js';
import { FIELD_MANAGER, type Collection } from './client.js';

const MANAGED_BY = 'app.kubernetes.io/managed-by';
/** A hash of what was last applied. It shows when a field has been dropped, which `contains` cannot see. */
const INTENT_ANNOTATION = `${API_GROUP}/intent`;
const ABSENCE_TTL_MS = 60_000;

type FieldsEntry = NonNullable<Metadata['managedFields']>[number];

/** Whether `stored` has all of `wanted`. The API server's defaults may add fields, but not items of a list. */
function contains(stored: unknown, wanted: unknown): boolean {
  if (Array.isArray(wanted)) {
    return (
      Array.isArray(stored) && stored.length === wanted.length && wanted.every((one, at) => contains(stored[at], one))
    );
  }
  if (!isRecord(wanted)) return stored === wanted;
  return isRecord(stored) && Object.entries(wanted).every(([key, value]) => contains(stored[key], value));
}

/** Whether another manager has edited the object's content. Others may add labels and annotations. */
function isEdit({ manager, subresource, fieldsV1 = {} }: FieldsEntry): boolean {
  return manager !== FIELD_MANAGER && !subresource && Object.keys(fieldsV1).some((field) => field !== 'f:metadata');
}

/** Takes ownership of the fields that others added, because an apply removes only its own manager's fields. */
async function takeOverEdits(objects: Collection<KubeObject>, { metadata }: KubeObject): Promise<void> {
  const entries = metadata.managedFields ?? [];
  const taken = entries.filter((entry) => isEdit(entry) || entry.manager === FIELD_MANAGER);
  const fieldsV1 = taken.reduce((all, entry) => mergeJson(all, entry.fieldsV1 ?? {}), {});
  const own = { ...taken[0], manager: FIELD_MANAGER, operation: 'Apply', fieldsV1 };
  const managedFields = [own, ...entries.filter((entry) => !taken.includes(entry))];
  await objects.patch(metadata.name, { metadata: { resourceVersion: metadata.resourceVersion, managedFields } });
}

/** Keeps objects in their desired state by server-side apply, and writes nothing while they match it. */
export class OwnedObjects {
  private readonly absent = new LRUCache<string, true>({ max: 1000, ttl: ABSENCE_TTL_MS });

  async keep(objects: Collection<KubeObject>, name: string, body: object, ownLabels: Record<string, string> = {}) {
    this.absent.delete(`${objects.path}/${name}`);
    const labels = { ...ownLabels, [MANAGED_BY]: FIELD_MANAGER };
    const annotations = { [INTENT_ANNOTATION]: fingerprint([body, labels]) };
    const wanted = { metadata: { name, labels, annotations }, ...body };
    const stored = await objects.get(name);
    if (stored?.metadata.managedFields?.some(isEdit)) await takeOverEdits(objects, stored);
    else if (contains(stored, wanted)) return;
    await objects.apply(wanted);
  }

  /** Deletes the object if Casement made it. Most are never wanted, so their absence is cached for a while. */
  async drop(objects: Collection<KubeObject>, name: string): Promise<void> {
    const key = `${objects.path}/${name}`;
    if (this.absent.has(key)) return;
    const stored = await objects.get(name);
    if (stored?.metadata.labels?.[MANAGED_BY] === FIELD_MANAGER) {
      await objects.delete(name, { preconditions: { uid: stored.metadata.uid } });
    }
    this.absent.set(key, true);
  }
}
