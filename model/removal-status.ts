import { z } from 'zod';

export const RemovalSchema = z.object({
  host: z.string(),
  since: z.string(),
  graced: z.boolean(),
  suspect: z.boolean().optional(),
});

export type Removal = z.infer<typeof RemovalSchema>;
