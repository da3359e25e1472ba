import { z } from 'zod';
import { DurationSchema, LimitSchema } from './duration.js';

export const DrainPolicySchema = z.strictObject({
  timeout: LimitSchema.meta({
    description:
      'How long a drain may take. After that Casement uncordons the node, and tries again later. 0s means no limit.',
    default: '30m',
  }),
  gracePeriod: DurationSchema.optional().describe(
    'How long each pod gets to stop. 0s counts as 1s. If unset, each pod gets its own termination grace period.',
  ),
  volumeDetachTimeout: LimitSchema.optional().describe(
    'How long a drain waits for volumes to detach before it continues without them. If unset or 0s, an attached volume blocks the drain.',
  ),
  evictUnmanaged: z
    .boolean()
    .meta({ description: 'If true, a drain also evicts pods that no controller would recreate.', default: false }),
  ignoreBudgets: z.boolean().meta({
    description: 'If true, a drain deletes a pod whose disruption budget refuses the eviction.',
    default: false,
  }),
  ignoreTerminating: z.boolean().optional().meta({
    description: 'If true, a drain does not wait for pods that are still Terminating after their grace period.',
    default: false,
  }),
  ignorePinned: z.boolean().optional().meta({
    description: 'If true, Casement stops the services although a controller puts its pod back on the cordoned node.',
    default: false,
  }),
});

export type DrainPolicy = z.infer<typeof DrainPolicySchema>;

/** A drain policy, with the options that depend on the run that drains. */
export interface DrainOptions extends DrainPolicy {
  /** The drain waits for volumes to detach. Unset if the Machine's owner waits for them itself. */
  awaitsVolumes?: boolean;
  /** A pod with an `emptyDir` is not evicted. */
  keepsEmptyDirs?: boolean;
  /** The node is broken, and is being drained for its repair or its rollback. */
  isMending?: boolean;
}

export function drainPolicy(fleet: { drain: Partial<DrainPolicy> }, overrides: Partial<DrainPolicy>): DrainPolicy {
  return { timeout: '30m', evictUnmanaged: false, ignoreBudgets: false, ...fleet.drain, ...overrides };
}
