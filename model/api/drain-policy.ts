import { z } from 'zod';
import { DurationSchema, LimitSchema } from './duration.js';

export const DrainPolicySchema = z.strictObject({
  timeout: LimitSchema.describe(
    'How long a drain may take before it gives up and backs off; 0s for no limit. Default 30m.',
  ),
  gracePeriod: DurationSchema.optional().describe("Replaces each pod's own termination grace period. 0s counts as 1s."),
  volumeDetachTimeout: LimitSchema.optional().describe(
    'Go on after this long although volumes are still attached. By default, and with 0s, they hold the drain up.',
  ),
  evictUnmanaged: z.boolean().describe('Also evict pods that no controller would recreate. Default false.'),
  ignoreBudgets: z.boolean().describe('Delete pods whose disruption budget refuses the eviction. Default false.'),
  ignoreTerminating: z
    .boolean()
    .optional()
    .describe('Do not wait for pods that are still Terminating after their grace period. Default false.'),
  ignorePinned: z
    .boolean()
    .optional()
    .describe('Stop services under pods that their controller puts back on the cordoned node. Default false.'),
});

export type DrainPolicy = z.infer<typeof DrainPolicySchema>;

/** A policy, and what follows from the run that drains. */
export interface DrainTerms extends DrainPolicy {
  /** Unset where the owner of the Machine waits for its volumes itself. */
  awaitsVolumes?: boolean;
  /** A pod with an `emptyDir` is not evicted. */
  keepsEmptyDirs?: boolean;
  /** The node is broken, and the drain comes before its repair or its way back. */
  isMending?: boolean;
}

export function drainPolicy(fleet: { drain: Partial<DrainPolicy> }, overrides: Partial<DrainPolicy>): DrainPolicy {
  return { timeout: '30m', evictUnmanaged: false, ignoreBudgets: false, ...fleet.drain, ...overrides };
}
