// What Huawei Cloud Stack's manual asks of its two objects. Their CRDs enforce little of it.

import ipaddr from 'ipaddr.js';
import semver from 'semver';
import { z } from 'zod';
import { isDnsName, isIPv4 } from '../../../api/address.js';
import { MACHINE_SPEC } from '../../cluster-api.js';
import { duplicates, listAt, textAt, valueAt, type Fault } from '../../fields.js';
import { ObjectNameSchema, required, TextSchema } from '../../scalars.js';

export const HCS_API_VERSION = 'infrastructure.cluster.x-k8s.io/v1beta1';
export const CONFIG_POOL_KIND = 'HCSMachineConfigPool';
export const TEMPLATE_KIND = 'HCSMachineTemplate';
export const CONFIG_POOL_FIELD = `${MACHINE_SPEC}.configPoolRef.name`;

/** The provider sets these on each machine. */
export const IDENTITY_FIELDS = ['providerID', 'serverId', 'serverName', 'jobId'];

const LOCAL_PATHS = ['/var/lib/kubelet', '/var/lib/containerd'];
/** A data volume in the guide, and a persistent disk of each entry in later manuals. */
const PLATFORM_PATH = '/var/cpaas';

const USUAL_VOLUME_TYPES = ['SSD', 'SAS', 'SATA'];

export const KUBELET_PATCH = '/etc/kubernetes/patches/kubeletconfiguration0+strategic.json';
/** The kubelet's patch must have it from Kubernetes 1.35 on, and not before. */
export const PULL_POLICY = { imagePullCredentialsVerificationPolicy: 'NeverVerify' };
export const needsPullPolicy = (version?: string) => (semver.coerce(version)?.minor ?? 0) >= 35;

const isHostAddress = (text: string) =>
  (isIPv4(text) || ipaddr.IPv6.isValid(text)) &&
  !['unspecified', 'broadcast', 'multicast', 'loopback'].includes(ipaddr.parse(text).range());

const ADDRESS_RULE = 'must be the IP address of one machine, such as 192.0.2.11, with no prefix length';
const HOSTNAME_RULE = 'must be a host name of lower-case letters, digits, "-" and single dots';
const AN_OBJECT = required('must be an object');

export const SizeSchema = z.int(required('must be a whole number of GB')).min(1, 'must be at least 1 (GB)');
export const PathSchema = TextSchema.startsWith('/', 'must be an absolute path');

const listOf = <T extends z.ZodType>(item: T) => z.array(item, required('must be a list'));
const fields = <T extends z.ZodRawShape>(shape: T) =>
  z.strictObject(shape, { error: (issue) => (issue.code === 'invalid_type' ? AN_OBJECT.error(issue) : undefined) });

export const EntrySchema = fields({
  hostname: z.string(required(HOSTNAME_RULE)).refine(isDnsName, HOSTNAME_RULE),
  networks: listOf(
    fields({
      ipAddress: z.string(required(ADDRESS_RULE)).refine(isHostAddress, ADDRESS_RULE),
      subnetName: TextSchema.optional(),
      subnetId: TextSchema.optional(),
      subenetName: TextSchema.optional(),
    }),
  ).min(1, 'must list a network'),
  persistentDisks: listOf(
    z.looseObject({ slot: z.int(required('must be a whole number')), size: SizeSchema, type: TextSchema }),
  ).optional(),
});

export type Entry = z.infer<typeof EntrySchema>;

export const ConfigPoolSpecSchema = z.looseObject(
  { configs: listOf(EntrySchema).min(1, 'must list an entry') },
  AN_OBJECT,
);

const MachineSpecSchema = z.looseObject(
  {
    imageName: TextSchema,
    flavorName: TextSchema,
    availabilityZone: TextSchema.optional(),
    rootVolume: z.looseObject({ size: SizeSchema, type: TextSchema }, AN_OBJECT),
    configPoolRef: z.looseObject({ name: ObjectNameSchema }, AN_OBJECT),
    dataVolumes: listOf(
      fields({ size: SizeSchema, type: TextSchema, mountPath: PathSchema, format: TextSchema }),
    ).optional(),
    adminPassword: z.string('must be text; put it in quotes').optional(),
  },
  AN_OBJECT,
);

export const TemplateSpecSchema = z.looseObject(
  { template: z.looseObject({ spec: MachineSpecSchema }, AN_OBJECT) },
  AN_OBJECT,
);

const located = (parent: unknown, path: string, prefix = '') =>
  listAt(parent, path).map((item, index) => ({ item, field: `${prefix}${path}.${index}` }));

const entriesIn = (configPool: unknown) => located(configPool, 'spec.configs');
const networksIn = (configPool: unknown) =>
  entriesIn(configPool).flatMap(({ item, field }) => located(item, 'networks', `${field}.`));

function subnetFaults({ item, field }: { item: unknown; field: string }): Fault[] {
  const [name, id, old] = ['subnetName', 'subnetId', 'subenetName'].map((key) => valueAt(item, key));
  if (name !== undefined && old !== undefined && name !== old) {
    return [{ field: `${field}.subenetName`, message: 'differs from subnetName; keep only subnetName' }];
  }
  const isNamed = (name ?? old) !== undefined;
  if (isNamed !== (id !== undefined)) return [];
  return [{ field, message: `set ${isNamed ? 'only ' : ''}one of subnetName and subnetId` }];
}

export function configPoolFaults(configPool: unknown): Fault[] {
  const [entries, networks] = [entriesIn(configPool), networksIn(configPool)];
  const slots = entries.flatMap(({ item, field }) => {
    const taken = listAt(item, 'persistentDisks').map((disk) => valueAt(disk, 'slot'));
    const hasGap = taken.some((_, slot) => !taken.includes(slot));
    return hasGap ? { field: `${field}.persistentDisks`, message: 'the slots must count up from 0, each once' } : [];
  });
  // A dotted name gives the node its first label.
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
    ...networks.flatMap(subnetFaults),
    ...slots,
  ];
}

export function configPoolWarnings(configPool: unknown): Fault[] {
  return networksIn(configPool)
    .filter(({ item }) => valueAt(item, 'subenetName') !== undefined)
    .map(({ field }) => ({ field: `${field}.subenetName`, message: 'is deprecated; write subnetName' }));
}

const mountOf = (disk: unknown) => textAt(disk, 'mountPath')?.replace(/(.)\/+$/, '$1');
const persistentPathsOf = (entry: unknown) => listAt(entry, 'persistentDisks').flatMap((disk) => mountOf(disk) ?? []);
export const dataPathsOf = (template: unknown) =>
  listAt(template, `${MACHINE_SPEC}.dataVolumes`).flatMap((volume) => mountOf(volume) ?? []);

export function templateFaults(template: unknown, configPool: unknown): Fault[] {
  const list = `${MACHINE_SPEC}.dataVolumes`;
  const volumes = located(template, list).map(({ item, field }) => ({
    field: `${field}.mountPath`,
    value: mountOf(item),
  }));
  const kept = listAt(configPool, 'spec.configs').map(persistentPathsOf);
  const isKept = (path: string) =>
    path === PLATFORM_PATH && kept.length > 0 && kept.every((paths) => paths.includes(path));
  const missing = [...LOCAL_PATHS, PLATFORM_PATH].filter(
    (path) => !dataPathsOf(template).includes(path) && !isKept(path),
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

export const hasPersistentDisks = (configPool: unknown) =>
  listAt(configPool, 'spec.configs').some((entry) => listAt(entry, 'persistentDisks').length > 0);

/** Only a guess, since nothing but its name tells what an image holds. */
export function imageWarnings(template: unknown, version: string | undefined): Fault[] {
  const field = `${MACHINE_SPEC}.imageName`;
  const seen = textAt(template, field)
    ?.match(/(?<![\d.])1\.\d\d\.\d+/g)
    ?.at(-1);
  const wanted = semver.coerce(version)?.version;
  if (!seen || !wanted || seen === wanted) return [];
  return [
    {
      field,
      message: `seems to be of v${seen}, and the deployment asks for v${wanted}; such a node never joins`,
    },
  ];
}

/** Only a warning, since each cloud names its own disk types. */
export function volumeWarnings(template: unknown): Fault[] {
  const volumes = located(template, `${MACHINE_SPEC}.dataVolumes`).map(({ field }) => field);
  return [`${MACHINE_SPEC}.rootVolume`, ...volumes].flatMap((volume) => {
    const [field, type] = [`${volume}.type`, textAt(template, `${volume}.type`)];
    if (type === undefined || USUAL_VOLUME_TYPES.includes(type)) return [];
    return {
      field,
      message: `${type} is none of ${USUAL_VOLUME_TYPES.join(', ')}; check that your cloud has a disk type of that name`,
    };
  });
}

export function bootstrapWarnings(bootstrap: unknown, version: string | undefined): Fault[] {
  const patch = located(bootstrap, `${MACHINE_SPEC}.files`).find(({ item }) => textAt(item, 'path') === KUBELET_PATCH);
  const [setting = ''] = Object.keys(PULL_POLICY);
  const content = textAt(patch?.item, 'content');
  if (!patch || !content || !semver.coerce(version) || content.includes(setting) === needsPullPolicy(version))
    return [];
  const rule = needsPullPolicy(version) ? `needs "${setting}": "NeverVerify" from` : `must not have ${setting} before`;
  return [{ field: `${patch.field}.content`, message: `${rule} Kubernetes 1.35` }];
}
