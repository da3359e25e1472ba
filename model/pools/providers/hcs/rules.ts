// The rules and warnings of Huawei Cloud Stack's manual that a schema cannot express.

import semver from 'semver';
import { MACHINE_SPEC } from '../../cluster-api/objects.js';
import { listAt, textAt, valueAt, type FieldError, type Manifest } from '../../fields.js';
import { CONFIG_POOL_KIND, TEMPLATE_KIND } from './schemas.js';
import { DATA_VOLUMES, IDENTITY_FIELDS, KUBELET_PATCH, mountPoint, needsPullPolicy, PULL_POLICY } from './templates.js';

const LOCAL_PATHS = ['/var/lib/kubelet', '/var/lib/containerd'];
/** This path is a data volume in the guide, and a persistent disk of each entry in later manuals. */
const PLATFORM_PATH = '/var/cpaas';

const USUAL_VOLUME_TYPES = ['SSD', 'SAS', 'SATA'];

interface Item {
  item: unknown;
  field: string;
}

/** Returns the items of a list, each with the path of its field. */
const itemsAt = (parent: unknown, path: string, prefix = ''): Item[] =>
  listAt(parent, path).map((item, index) => ({ item, field: `${prefix}${path}.${index}` }));

const entriesIn = (configPool: unknown) => itemsAt(configPool, 'spec.configs');
const networksIn = (configPool: unknown) =>
  entriesIn(configPool).flatMap(({ item, field }) => itemsAt(item, 'networks', `${field}.`));

/** Finds each item whose `key` has a value that an earlier item already has. */
function* duplicates(items: Item[], key: string, what: string, read = (item: unknown) => textAt(item, key)) {
  const firsts = new Map<string, string>();
  for (const { item, field } of items) {
    const value = read(item);
    if (value === undefined) continue;
    const first = firsts.get(value);
    if (first) yield { field: `${field}.${key}`, message: `${what} ${value} is already used by ${first}.${key}` };
    else firsts.set(value, field);
  }
}

function* subnetErrors({ item, field }: Item) {
  const [name, id, old] = ['subnetName', 'subnetId', 'subenetName'].map((key) => valueAt(item, key));
  const isNamed = (name ?? old) !== undefined;
  if (name !== undefined && old !== undefined && name !== old)
    yield { field: `${field}.subenetName`, message: 'differs from subnetName; keep only subnetName' };
  else if (isNamed === (id !== undefined))
    yield { field, message: `set ${isNamed ? 'only ' : ''}one of subnetName and subnetId` };
}

function* configPoolErrors(configPool: Manifest) {
  // A node is named after the first label of a dotted host name.
  yield* duplicates(entriesIn(configPool), 'hostname', 'host name', (item) => textAt(item, 'hostname')?.split('.')[0]);
  yield* duplicates(networksIn(configPool), 'ipAddress', 'address');
  for (const network of networksIn(configPool)) yield* subnetErrors(network);
  for (const { item, field } of entriesIn(configPool)) {
    const taken = listAt(item, 'persistentDisks').map((disk) => valueAt(disk, 'slot'));
    if (taken.some((_, slot) => !taken.includes(slot)))
      yield { field: `${field}.persistentDisks`, message: 'the slots must count up from 0, each once' };
  }
}

function* templateErrors(template: Manifest, configPool: unknown) {
  for (const field of IDENTITY_FIELDS.filter((path) => (valueAt(template, path) ?? '') !== ''))
    yield { field, message: 'must not be set in a template, since the provider gives each machine its own' };
  const persistent = entriesIn(configPool).map(({ item }) => listAt(item, 'persistentDisks').map(mountPoint));
  const hasPlatformDisks = persistent.length > 0 && persistent.every((paths) => paths.includes(PLATFORM_PATH));
  const needed = hasPlatformDisks ? LOCAL_PATHS : [...LOCAL_PATHS, PLATFORM_PATH];
  const volumes = itemsAt(template, DATA_VOLUMES);
  for (const path of needed.filter((one) => !volumes.some(({ item }) => mountPoint(item) === one)))
    yield { field: DATA_VOLUMES, message: `needs a volume with mountPath ${path}` };
  yield* duplicates(volumes, 'mountPath', 'path', mountPoint);
  const message = 'is also a persistent disk of the configuration pool; keep one of the two';
  for (const { item, field } of volumes)
    if (persistent.flat().includes(mountPoint(item) ?? '')) yield { field: `${field}.mountPath`, message };
}

export function objectErrors(object: Manifest, configPool?: unknown): FieldError[] {
  if (object.kind === CONFIG_POOL_KIND) return [...configPoolErrors(object)];
  return object.kind === TEMPLATE_KIND ? [...templateErrors(object, configPool)] : [];
}

/** Warns if the image's name has another Kubernetes version. It is no error, because the name may be misleading. */
export function imageWarnings(template: unknown, version: string | undefined): FieldError[] {
  const field = `${MACHINE_SPEC}.imageName`;
  const found = (textAt(template, field) ?? '').match(/(?<![\d.])1\.\d\d\.\d+/g)?.at(-1);
  const wanted = semver.coerce(version)?.version;
  if (!found || !wanted || found === wanted) return [];
  const message = `seems to hold Kubernetes v${found}, but the deployment asks for v${wanted}; such a node never joins, so check the image`;
  return [{ field, message }];
}

/** Warns of an unusual volume type. It is no error, because each cloud names its own disk types. */
function volumeWarnings(template: Manifest): FieldError[] {
  const volumes = itemsAt(template, DATA_VOLUMES).map(({ field }) => field);
  return [`${MACHINE_SPEC}.rootVolume`, ...volumes].flatMap((volume) => {
    const type = textAt(template, `${volume}.type`);
    if (type === undefined || USUAL_VOLUME_TYPES.includes(type)) return [];
    const message = `${type} is not one of ${USUAL_VOLUME_TYPES.join(', ')}; check that your cloud has a disk type of that name`;
    return { field: `${volume}.type`, message };
  });
}

function bootstrapWarnings(bootstrap: Manifest, version: string | undefined): FieldError[] {
  const patch = itemsAt(bootstrap, `${MACHINE_SPEC}.files`).find(({ item }) => textAt(item, 'path') === KUBELET_PATCH);
  const content = textAt(patch?.item, 'content');
  const isNeeded = needsPullPolicy(version);
  if (!patch || !content || !semver.coerce(version) || content.includes(PULL_POLICY) === isNeeded) return [];
  const rule = isNeeded ? `needs "${PULL_POLICY}": "NeverVerify" from` : `must not have ${PULL_POLICY} before`;
  return [{ field: `${patch.field}.content`, message: `${rule} Kubernetes 1.35` }];
}

export function objectWarnings(object: Manifest, version: string | undefined): FieldError[] {
  if (object.kind === 'KubeadmConfigTemplate') return bootstrapWarnings(object, version);
  if (object.kind === TEMPLATE_KIND) return [...imageWarnings(object, version), ...volumeWarnings(object)];
  return networksIn(object)
    .filter(({ item }) => valueAt(item, 'subenetName') !== undefined)
    .map(({ field }) => ({ field: `${field}.subenetName`, message: 'is deprecated; write subnetName' }));
}
