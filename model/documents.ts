// Checks files of Kubernetes objects offline.

import { parseAllDocuments } from 'yaml';
import { z } from 'zod';
import { messageOf } from './errors.js';
import { FleetSpecSchema, type Problem } from './fleet.js';
import { parseInstances, type HostEntry } from './instances.js';
import { API_VERSION, FLEET_NAME, INSTANCES_CONFIG_MAP } from './names.js';
import { releaseProblems, ReleaseSpecSchema } from './release.js';
import { describeIssues } from './schema-errors.js';
import { decodeText } from './text.js';

export interface Findings {
  hosts: HostEntry[];
  problems: Problem[];
}

const ObjectSchema = z.object(
  {
    apiVersion: z.string('is missing'),
    kind: z.string('is missing'),
    metadata: z.object({ name: z.string().optional() }).optional(),
    items: z.array(z.unknown()).optional(),
    spec: z.unknown().optional(),
    data: z.unknown().optional(),
    binaryData: z.unknown().optional(),
  },
  'it is not a Kubernetes object',
);

const EntriesSchema = z.object({
  data: z.record(z.string(), z.unknown(), 'must map addresses to text').nullish(),
  binaryData: z.record(z.string(), z.string(), 'must map addresses to base64').nullish(),
});

type KubeDocument = z.infer<typeof ObjectSchema>;

const faults = (subject: string, list: string[]): Findings => ({
  hosts: [],
  problems: list.map((fault) => ({ reason: 'InvalidObject', message: `${subject}: ${fault}.` })),
});

function checkInstances(object: KubeDocument): Findings {
  const parsed = EntriesSchema.safeParse(object);
  if (!parsed.success) return faults(`ConfigMap ${INSTANCES_CONFIG_MAP}`, describeIssues(parsed.error));
  const { entries, problems } = parseInstances(parsed.data);
  return { hosts: entries, problems };
}

function specFaults({ apiVersion, kind, metadata, spec }: KubeDocument): string[] {
  if (apiVersion !== API_VERSION) return [`apiVersion must be ${API_VERSION}`];
  if (kind === 'WindowsRelease') {
    const release = ReleaseSpecSchema.strict().safeParse(spec);
    return release.success ? releaseProblems(release.data) : describeIssues(release.error, 'spec');
  }
  const fleet = FleetSpecSchema.safeParse(spec);
  const misnamed = metadata?.name === FLEET_NAME ? [] : [`it must be named ${FLEET_NAME}`];
  return [...misnamed, ...(fleet.success ? [] : describeIssues(fleet.error, 'spec'))];
}

/** Objects that are not Casement's give nothing. */
function checkObject(value: unknown): Findings[] {
  const parsed = ObjectSchema.safeParse(value);
  if (!parsed.success) return [faults('A document cannot be used', [describeIssues(parsed.error).join('; ')])];
  const { kind, metadata, items } = parsed.data;
  if (kind.endsWith('List')) return (items ?? []).flatMap(checkObject);
  if (kind === 'ConfigMap') return metadata?.name === INSTANCES_CONFIG_MAP ? [checkInstances(parsed.data)] : [];
  if (kind !== 'WindowsFleet' && kind !== 'WindowsRelease') return [];
  return [faults(`${kind} ${metadata?.name ?? ''}`.trim(), specFaults(parsed.data))];
}

function checkDocuments(text: string): Findings[] {
  // YAML 1.1, as kubectl reads it; keys stay as written, so that an address is never taken for a number.
  return parseAllDocuments(text, { version: '1.1', stringKeys: true }).flatMap((document) => {
    // The parser goes on to quote the file, which may hold a Secret.
    const notYaml = (error: unknown) => [faults('It is not valid YAML', [messageOf(error).replace(/:?\n[^]*/, '')])];
    if (document.errors.length > 0) return notYaml(document.errors[0]);
    try {
      const value: unknown = document.toJS();
      return value === null ? [] : checkObject(value);
    } catch (error) {
      return notYaml(error);
    }
  });
}

export function checkFile(bytes: Uint8Array): Findings {
  const findings = checkDocuments(decodeText(bytes));
  if (findings.length === 0) {
    return faults('Nothing to check', [
      `it holds no ConfigMap named ${INSTANCES_CONFIG_MAP}, WindowsFleet or WindowsRelease`,
    ]);
  }
  return { hosts: findings.flatMap(({ hosts }) => hosts), problems: findings.flatMap(({ problems }) => problems) };
}
