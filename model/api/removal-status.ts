import { z } from 'zod';

export const RemovalSchema = z.object({
  host: z.string().describe('The name of the WindowsHost.'),
  since: z.string().describe('When Casement first saw that the host is not listed.'),
  graced: z.boolean().describe('True if the removal waits for spec.removalGrace.'),
  suspect: z
    .boolean()
    .optional()
    .describe(
      "True if the removal waits for an unidentified entry, which may be this host's address with a typing error.",
    ),
  entries: z.string().optional().describe('The unidentified entries that the removal waits for.'),
});

export type Removal = z.infer<typeof RemovalSchema>;
