import { z } from 'zod';
import { DurationSchema } from './duration.js';

export const DrainPolicySchema = z.strictObject({
  timeout: DurationSchema.describe('How long a drain may take before it gives up and backs off. Default 30m.'),
  gracePeriod: DurationSchema.optional().describe("Replaces each pod's own termination grace period."),
  evictUnmanaged: z.boolean().describe('Also evict pods that no controller would recreate. Default false.'),
  ignoreBudgets: z.boolean().describe('Delete pods whose disruption budget refuses the eviction. Default false.'),
});

export type DrainPolicy = z.infer<typeof DrainPolicySchema>;

export function drainPolicy(fleet: { drain: Partial<DrainPolicy> }, overrides: Partial<DrainPolicy>): DrainPolicy {
  return { timeout: '30m', evictUnmanaged: false, ignoreBudgets: false, ...fleet.drain, ...overrides };
}
