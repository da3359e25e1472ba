import { LRUCache } from 'lru-cache';
import { API_GROUP } from '../../model/contract/names.js';
import type { KubeObject, Metadata } from '../../model/kubernetes/objects.js';
import { fingerprint } from '../../model/util/hash.js';
import { isRecord, mergeJson } from '../../model/util/json.js';
import { FIELD_MANAGER, type Collection } from './client.js';

const MANAGED_BY = 'app.kubernetes.io/managed-by';
/** Tells whether the object was last applied from the same intent, which may since have dropped a field. */
const INTENT_ANNOTATION = `${API_GROUP}/intent`;
const ABSENCE_HOLDS_MS = 60_000;

type FieldsEntry = NonNullable<Metadata['managedFields']>[number];

/** The API server adds defaults, so what is stored may have more fields, but no more items in a list. */
function contains(stored: unknown, wanted: unknown): boolean {
  if (Array.isArray(wanted)) {
    return (
      Array.isArray(stored) && stored.length === wanted.length && wanted.every((one, at) => contains(stored[at], one))
    );
  }
  if (!isRecord(wanted)) return stored === wanted;
  return isRecord(stored) && Object.entries(wanted).every(([key, value]) => contains(stored[key], value));
}

/** Others may label and annotate the object; only its content is Casement's alone. */
function isEdit({ manager, subresource, fieldsV1 = {} }: FieldsEntry): boolean {
  return manager !== FIELD_MANAGER && !subresource && Object.keys(fieldsV1).some((field) => field !== 'f:metadata');
}

/** An apply removes only its own manager's fields, so those that others added are first made its own. */
async function takeOverEdits(objects: Collection<KubeObject>, { metadata }: KubeObject): Promise<void> {
  const entries = metadata.managedFields ?? [];
  const taken = entries.filter((entry) => isEdit(entry) || entry.manager === FIELD_MANAGER);
  const fieldsV1 = taken.reduce((all, entry) => mergeJson(all, entry.fieldsV1 ?? {}), {});
  const own = { ...taken[0], manager: FIELD_MANAGER, operation: 'Apply', fieldsV1 };
  const managedFields = [own, ...entries.filter((entry) => !taken.includes(entry))];
  await objects.patch(metadata.name, { metadata: { resourceVersion: metadata.resourceVersion, managedFields } });
}

/** Keeps objects as they are wanted, by server-side apply, and writes nothing while they are. */
export class OwnedObjects {
  private readonly absent = new LRUCache<string, true>({ max: 1000, ttl: ABSENCE_HOLDS_MS });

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

  /** Deletes only what Casement made. Most of these are never wanted, so an absence is believed for a while. */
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
