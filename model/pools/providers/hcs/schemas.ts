// The shape of Huawei Cloud Stack's two kinds, as its manual gives it. Their CRDs enforce little of this.

import ipaddr from 'ipaddr.js';
import { z } from 'zod';
import { isDnsName, isIPv4 } from '../../../api/address.js';
import { ObjectNameSchema, required } from '../../../api/fields.js';
import { objectWith, PathSchema, SizeSchema, TextSchema } from '../../fields.js';

export const HCS_API_VERSION = 'infrastructure.cluster.x-k8s.io/v1beta1';
export const CONFIG_POOL_KIND = 'HCSMachineConfigPool';
export const TEMPLATE_KIND = 'HCSMachineTemplate';

const isHostAddress = (text: string) =>
  (isIPv4(text) || ipaddr.IPv6.isValid(text)) &&
  !['unspecified', 'broadcast', 'multicast', 'loopback'].includes(ipaddr.parse(text).range());

const ADDRESS_RULE = 'must be the IP address of one machine, such as 192.0.2.11, with no prefix length';
const HOSTNAME_RULE = 'must be a host name of lower-case letters, digits, "-" and single dots';

const AN_OBJECT = required('must be an object');

const list = <T extends z.ZodType>(item: T) => z.array(item, required('must be a list'));
const fields = <T extends z.ZodRawShape>(shape: T) =>
  z.strictObject(shape, { error: (issue) => (issue.code === 'invalid_type' ? AN_OBJECT.error(issue) : undefined) });

const NetworkSchema = fields({
  ipAddress: z.string(required(ADDRESS_RULE)).refine(isHostAddress, ADDRESS_RULE),
  subnetName: TextSchema.optional(),
  subnetId: TextSchema.optional(),
  subenetName: TextSchema.optional(),
});
const volume = { size: SizeSchema, type: TextSchema };

const EntrySchema = fields({
  hostname: z.string(required(HOSTNAME_RULE)).refine(isDnsName, HOSTNAME_RULE),
  networks: list(NetworkSchema).min(1, 'must list a network'),
  persistentDisks: list(z.looseObject({ slot: z.int(required('must be a whole number')), ...volume })).optional(),
});

export type HcsEntry = z.infer<typeof EntrySchema>;

const MachineSpecSchema = objectWith({
  imageName: TextSchema,
  flavorName: TextSchema,
  availabilityZone: TextSchema.optional(),
  rootVolume: objectWith(volume),
  configPoolRef: objectWith({ name: ObjectNameSchema }),
  dataVolumes: list(fields({ ...volume, mountPath: PathSchema, format: TextSchema })).optional(),
  adminPassword: z.string('must be text; put it in quotes').optional(),
});

export const schemas = {
  templateSpec: objectWith({ template: objectWith({ spec: MachineSpecSchema }) }),
  configPoolSpec: objectWith({ configs: list(EntrySchema).min(1, 'must list an entry') }),
  entry: EntrySchema,
};
