import { z } from 'zod';
import { AddressSchema, isIPv4, normalizeAddress, UsernameSchema } from './address.js';
import { PortSchema, type Problem } from './fleet.js';
import { HostKeySchema } from './host-key.js';
import { INSTANCES_CONFIG_MAP } from './names.js';
import { LabelsSchema, TaintSchema } from './node-marks.js';
import { describeIssues } from './schema-errors.js';
import { decodeText } from './text.js';

const items = (text: string) => text.split(',').flatMap((item) => item.trim() || []);

function splitAt(text: string, separator: string): [string, string | undefined] {
  const at = text.indexOf(separator);
  return at < 0 ? [text.trim(), undefined] : [text.slice(0, at).trim(), text.slice(at + 1).trim()];
}

function taintOf(text: string): unknown {
  const [pair, effect] = splitAt(text, ':');
  const [key, value] = splitAt(pair, '=');
  return { key, ...(value && { value }), effect };
}

const FieldsSchema = z.object({
  username: z.string('is missing; write username=NAME').pipe(UsernameSchema),
  port: z
    .string()
    .transform((text) => (/^\d+$/.test(text) ? Number(text) : undefined))
    .pipe(PortSchema)
    .optional(),
  labels: z
    .string()
    .refine((text) => items(text).every((item) => item.includes('=')), 'must read KEY=VALUE,KEY=VALUE')
    .transform((text): unknown => Object.fromEntries(items(text).map((item) => splitAt(item, '='))))
    .pipe(LabelsSchema)
    .optional(),
  taints: z
    .string()
    .transform((text) => items(text).map(taintOf))
    .pipe(z.array(TaintSchema))
    .optional(),
  nodeIP: z.string().refine(isIPv4, 'must be an IPv4 address').optional(),
  hostKey: HostKeySchema.optional(),
});

const FIELD_NAMES = Object.keys(FieldsSchema.shape);

export interface HostEntry extends z.infer<typeof FieldsSchema> {
  address: string;
}

export interface Instances {
  entries: HostEntry[];
  /** Each names its entry, whose host is neither changed by it nor taken for unlisted. */
  problems: Problem[];
}

/** Never quotes a line that it does not know: people put passwords there. */
function readFields(text: string): { fields: Record<string, string>; faults: string[] } {
  const fields: Record<string, string> = {};
  const faults: string[] = [];
  for (const [index, line] of text.split(/\r\n?|\n/).entries()) {
    const [written, value] = splitAt(line, '=');
    if (line.trim() === '' || written.startsWith('#')) continue;
    const name = FIELD_NAMES.find((known) => known.toLowerCase() === written.toLowerCase());
    if (value === undefined)
      faults.push(`line ${index + 1} has no "="; write NAME=VALUE, such as username=Administrator`);
    else if (!name) faults.push(`line ${index + 1} sets ${describeUnknown(written)}; use ${FIELD_NAMES.join(', ')}`);
    else if (name in fields) faults.push(`${name} is given twice; keep one`);
    else fields[name] = value;
  }
  return { fields, faults };
}

const describeUnknown = (name: string) => (/^[A-Za-z_-]{1,16}$/.test(name) ? `the unknown field ${name}` : 'no field');

function parseEntry(key: string, value: unknown): HostEntry | string[] {
  const address = AddressSchema.safeParse(key);
  if (!address.success) return describeIssues(address.error, 'its key');
  if (typeof value !== 'string') return ['its value must be text, such as username=Administrator'];
  const { fields, faults } = readFields(value);
  if (faults.length > 0) return faults;
  const parsed = FieldsSchema.safeParse(fields);
  return parsed.success ? { address: address.data, ...parsed.data } : describeIssues(parsed.error);
}

/** `kubectl create configmap --from-file` puts a UTF-16 file under `binaryData`. */
export function parseInstances(configMap: {
  data?: Record<string, unknown> | null;
  binaryData?: Record<string, string> | null;
}): Instances {
  const decoded = Object.entries(configMap.binaryData ?? {}).map(
    ([key, value]) => [key, decodeText(Buffer.from(value, 'base64'))] as const,
  );
  const instances: Instances = { entries: [], problems: [] };
  for (const [key, value] of [...Object.entries(configMap.data ?? {}), ...decoded]) {
    const entry = normalizeAddress(key);
    const repeated = instances.entries.some(({ address }) => address === entry);
    const parsed = repeated ? [`it lists ${entry} a second time; keep one`] : parseEntry(key, value);
    if (Array.isArray(parsed)) {
      const message = `Entry ${key} of ${INSTANCES_CONFIG_MAP} is not used: ${parsed.join('; ')}.`;
      instances.problems.push({ reason: 'InvalidEntry', entry, message });
    } else instances.entries.push(parsed);
  }
  return instances;
}

/** True for a malformed entry too, which never means "remove". */
export function isListed({ entries, problems }: Instances, address: string): boolean {
  return entries.some((entry) => entry.address === address) || problems.some(({ entry }) => entry === address);
}
