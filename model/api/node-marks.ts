import { z } from 'zod';
import { DNS_SUBDOMAIN } from './fields.js';

const NAME = '[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?';

const KeySchema = z
  .string()
  .max(253)
  .regex(new RegExp(`^(${DNS_SUBDOMAIN}/)?${NAME}$`), 'must be a Kubernetes name, such as tier or example.com/tier');

const ValueSchema = z
  .string()
  .max(63)
  .regex(new RegExp(`^(${NAME})?$`), 'must be at most 63 letters, digits, "-", "_" or "."');

export const LabelsSchema = z.record(KeySchema, ValueSchema);

export const TaintSchema = z.strictObject({
  key: KeySchema.describe('The key of the taint.'),
  value: ValueSchema.optional().describe('The value of the taint.'),
  effect: z
    .enum(['NoSchedule', 'PreferNoSchedule', 'NoExecute'], 'must be NoSchedule, PreferNoSchedule or NoExecute')
    .describe('What the taint does to pods that do not tolerate it.'),
});
