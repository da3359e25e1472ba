import { z } from 'zod';
import { BootSchema } from '../desired-state/boot.js';

/** The services of a host's manifest, and the boot in which they were seen. All times are by the host's clock. */
export const ServiceHealthSchema = BootSchema.extend({
  services: z.array(
    z.object({
      name: z.string(),
      running: z.boolean(),
      /** When its process was created, in epoch milliseconds. Null unless it is running. */
      startedAt: z.number().nullable(),
    }),
  ),
});

export type ServiceHealth = z.infer<typeof ServiceHealthSchema>;
