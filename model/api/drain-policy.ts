import { z } from 'zod';
import { DurationSchema, LimitSchema } from './duration.js';

/** The default is only for the CRD and the manual. If parsing set it, a run's input would undo the fleet's setting. */
const override = (description: string) => z.boolean().meta({ description, default: false });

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
  evictUnmanaged: override('If true, a drain also evicts pods that no controller would recreate.'),
  ignoreBudgets: override('If true, a drain deletes a pod whose disruption budget refuses the eviction.'),
  ignoreTerminating: override(
    'If true, a drain does not wait for pods that are still Terminating after their grace period.',
  ).optional(),
  ignorePinned: override(
    'If true, Casement stops the services although a controller puts its pod back on the cordoned node.',
  ).optional(),
});

export type DrainPolicy = z.infer<typeof DrainPolicySchema>;

/** A drain policy, with the options that depend on the run that drains. */
export interface DrainOptions extends DrainPolicy {
  /** The drain waits for volumes to detach. Unset if the Machine's owner waits for them itself. */
  awaitsVolumes?: boolean;
  /** A pod with an `emptyDir` is not evicted. */
  keepsEmptyDirs?: boolean;
  /** The node is broken, and is being drained for its repair or its rollback. */
  isNodeBroken?: boolean;
}

export function drainPolicy(fleet: { drain: Partial<DrainPolicy> }, overrides: Partial<DrainPolicy>): DrainPolicy {
  return { timeout: '30m', evictUnmanaged: false, ignoreBudgets: false, ...fleet.drain, ...overrides };
}
