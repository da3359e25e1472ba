import { z } from 'zod';

const LABEL = '[a-z0-9]([a-z0-9-]*[a-z0-9])?';

/** Makes a schema say "is required" for a missing field, and state the rule for a wrong one. */
export const required = (rule: string) => ({
  error: ({ input }: { input?: unknown }) => (input === undefined || input === null ? 'is required' : rule),
});

export const TextSchema = z
  .string(required('must be text; put it in quotes'))
  .refine((text) => text.trim() !== '', 'must not be empty');

const matching = (pattern: string, most: number, rule: string) =>
  z.string(required(rule)).refine((text) => text.length <= most && new RegExp(`^${pattern}$`).test(text), rule);

export const LabelNameSchema = matching(LABEL, 63, 'must be at most 63 lower-case letters, digits and "-"');

export const ObjectNameSchema = matching(
  `${LABEL}(\\.${LABEL})*`,
  253,
  'must be a name of lower-case letters, digits, "-" and "."',
);

export const KubernetesVersionSchema = matching(
  String.raw`v?\d+\.\d+\.\d+([-+][\w.+-]+)?`,
  256,
  'must be a whole Kubernetes version, such as v1.34.3',
);

export const ReplicasSchema = z.int(required('must be a whole number')).min(0, 'must not be negative');

export const SizeSchema = z.int(required('must be a whole number of GB')).min(1, 'must be at least 1 (GB)');
export const PathSchema = TextSchema.startsWith('/', 'must be an absolute path');
