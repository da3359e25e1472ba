// The rules and warnings of Huawei Cloud Stack's manual that a schema cannot express.

import semver from 'semver';
import { MACHINE_SPEC } from '../../cluster-api/objects.js';
import { duplicates, listAt, textAt, valueAt, type FieldError } from '../../fields.js';
import { dataPaths, IDENTITY_FIELDS, KUBELET_PATCH, mountPoint, needsPullPolicy, PULL_POLICY } from './templates.js';

const LOCAL_PATHS = ['/var/lib/kubelet', '/var/lib/containerd'];
/** This path is a data volume in the guide, and a persistent disk of each entry in later manuals. */
const PLATFORM_PATH = '/var/cpaas';

const USUAL_VOLUME_TYPES = ['SSD', 'SAS', 'SATA'];

const located = (parent: unknown, path: string, prefix = '') =>
  listAt(parent, path).map((item, index) => ({ item, field: `${prefix}${path}.${index}` }));

const entriesIn = (configPool: unknown) => located(configPool, 'spec.configs');
const networksIn = (configPool: unknown) =>
  entriesIn(configPool).flatMap(({ item, field }) => located(item, 'networks', `${field}.`));

function subnetErrors({ item, field }: { item: unknown; field: string }): FieldError[] {
  const [name, id, old] = ['subnetName', 'subnetId', 'subenetName'].map((key) => valueAt(item, key));
  if (name !== undefined && old !== undefined && name !== old) {
    return [{ field: `${field}.subenetName`, message: 'differs from subnetName; keep only subnetName' }];
  }
  const isNamed = (name ?? old) !== undefined;
  if (isNamed !== (id !== undefined)) return [];
  return [{ field, message: `set ${isNamed ? 'only ' : ''}one of subnetName and subnetId` }];
}

export function configPoolErrors(configPool: unknown): FieldError[] {
  const [entries, networks] = [entriesIn(configPool), networksIn(configPool)];
  const slots = entries.flatMap(({ item, field }) => {
    const taken = listAt(item, 'persistentDisks').map((disk) => valueAt(disk, 'slot'));
    const hasGap = taken.some((_, slot) => !taken.includes(slot));
    return hasGap ? { field: `${field}.persistentDisks`, message: 'the slots must count up from 0, each once' } : [];
  });
  // A node is named after the first label of a dotted host name.
  const names = entries.map(({ item, field }) => ({
    field: `${field}.hostname`,
    value: textAt(item, 'hostname')?.split('.')[0],
  }));
  const addresses = networks.map(({ item, field }) => ({
    field: `${field}.ipAddress`,
    value: textAt(item, 'ipAddress'),
  }));
  return [
    ...duplicates(names, 'host name'),
    ...duplicates(addresses, 'address'),
    ...networks.flatMap(subnetErrors),
    ...slots,
  ];
}

export function configPoolWarnings(configPool: unknown): FieldError[] {
  return networksIn(configPool)
    .filter(({ item }) => valueAt(item, 'subenetName') !== undefined)
    .map(({ field }) => ({ field: `${field}.subenetName`, message: 'is deprecated; write subnetName' }));
}

const persistentPaths = (entry: unknown) => listAt(entry, 'persistentDisks').flatMap((disk) => mountPoint(disk) ?? []);

export function templateErrors(template: unknown, configPool: unknown): FieldError[] {
  const list = `${MACHINE_SPEC}.dataVolumes`;
  const volumes = located(template, list).map(({ item, field }) => ({
    field: `${field}.mountPath`,
    value: mountPoint(item),
  }));
  const kept = listAt(configPool, 'spec.configs').map(persistentPaths);
  const isKept = (path: string) =>
    path === PLATFORM_PATH && kept.length > 0 && kept.every((paths) => paths.includes(path));
  const missing = [...LOCAL_PATHS, PLATFORM_PATH].filter(
    (path) => !dataPaths(template).includes(path) && !isKept(path),
  );
  return [
    ...IDENTITY_FIELDS.map((name) => `${MACHINE_SPEC}.${name}`)
      .filter((field) => (valueAt(template, field) ?? '') !== '')
      .map((field) => ({
        field,
        message: 'must not be set in a template, since the provider gives each machine its own',
      })),
    ...missing.map((path) => ({ field: list, message: `needs a volume with mountPath ${path}` })),
    ...duplicates(volumes, 'path'),
    ...volumes
      .filter(({ value = '' }) => kept.flat().includes(value))
      .map(({ field }) => ({
        field,
        message: 'is also a persistent disk of the configuration pool; keep one of the two',
      })),
  ];
}

/** Warns if the image's name has another Kubernetes version. It is no error, because the name may be misleading. */
export function imageWarnings(template: unknown, version: string | undefined): FieldError[] {
  const field = `${MACHINE_SPEC}.imageName`;
  const seen = textAt(template, field)
    ?.match(/(?<![\d.])1\.\d\d\.\d+/g)
    ?.at(-1);
  const wanted = semver.coerce(version)?.version;
  if (!seen || !wanted || seen === wanted) return [];
  return [
    {
      field,
      message: `seems to hold Kubernetes v${seen}, but the deployment asks for v${wanted}; such a node never joins, so check the image`,
    },
  ];
}

/** Warns of an unusual volume type. It is no error, because each cloud names its own disk types. */
export function volumeWarnings(template: unknown): FieldError[] {
  const volumes = located(template, `${MACHINE_SPEC}.dataVolumes`).map(({ field }) => field);
  return [`${MACHINE_SPEC}.rootVolume`, ...volumes].flatMap((volume) => {
    const [field, type] = [`${volume}.type`, textAt(template, `${volume}.type`)];
    if (type === undefined || USUAL_VOLUME_TYPES.includes(type)) return [];
    return {
      field,
      message: `${type} is not one of ${USUAL_VOLUME_TYPES.join(', ')}; check that your cloud has a disk type of that name`,
    };
  });
}

export function bootstrapWarnings(bootstrap: unknown, version: string | undefined): FieldError[] {
  const patch = located(bootstrap, `${MACHINE_SPEC}.files`).find(({ item }) => textAt(item, 'path') === KUBELET_PATCH);
  const [setting = ''] = Object.keys(PULL_POLICY);
  const content = textAt(patch?.item, 'content');
  if (!patch || !content || !semver.coerce(version) || content.includes(setting) === needsPullPolicy(version))
    return [];
  const rule = needsPullPolicy(version) ? `needs "${setting}": "NeverVerify" from` : `must not have ${setting} before`;
  return [{ field: `${patch.field}.content`, message: `${rule} Kubernetes 1.35` }];
}
