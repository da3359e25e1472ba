import { z } from 'zod';

export const RemovalSchema = z.object({
  host: z.string(),
  since: z.string(),
  graced: z.boolean(),
  suspect: z.boolean().optional().describe('It waits for an entry that may be its own, mistyped.'),
  entries: z.string().optional().describe('The entries that it waits for.'),
});

export type Removal = z.infer<typeof RemovalSchema>;
