// Reads a WindowsHost. An invalid one still counts as a host, so that nothing treats it as deleted.

import type { z } from 'zod';
import type { CustomObject } from '../kubernetes/objects.js';
import { describeIssues } from '../util/schema-errors.js';
import { listSome } from '../util/text.js';
import { HostSpecSchema, type HostRecord } from './host.js';
import { migrateHostStatus, StoredHostStatusSchema } from './migrations.js';

function validFields(part: unknown, error: z.ZodError | undefined): object {
  const atFault = error?.issues.map(({ path }) => path[0]) ?? [];
  return Object.fromEntries(Object.entries(part ?? {}).filter(([field]) => !atFault.includes(field)));
}

export function readHost({ metadata: { name, generation }, spec, status = {} }: CustomObject): HostRecord {
  const parsed = { spec: HostSpecSchema.safeParse(spec ?? {}), status: StoredHostStatusSchema.safeParse(status) };
  if (parsed.spec.success && parsed.status.success)
    return { name, generation, spec: parsed.spec.data, status: migrateHostStatus(status) };

  const faults = Object.entries(parsed).flatMap(([part, { error }]) => (error ? describeIssues(error, part) : []));
  const remedy = 'Correct it, or delete it to have it rebuilt from its Node. Until then its host is not changed.';
  const required = { address: name, source: 'manual', username: 'unknown', port: 22 };
  return {
    name,
    generation,
    spec: HostSpecSchema.parse({ ...required, ...validFields(spec, parsed.spec.error) }),
    status: migrateHostStatus(validFields(status, parsed.status.error)),
    invalid: `WindowsHost ${name} is not valid (${listSome(faults)}). ${remedy}`,
  };
}
