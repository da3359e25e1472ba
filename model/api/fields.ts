// The kinds of field that the schemas have most often. Each description goes into the CRD and the manual.

import { z } from 'zod';

export const optionalString = (description: string) => z.string().optional().describe(description);
export const optionalStrings = (description: string) => z.array(z.string()).optional().describe(description);
export const optionalInt = (description: string) => z.int().optional().describe(description);
export const optionalBoolean = (description: string) => z.boolean().optional().describe(description);
export const offByDefault = (description: string) => z.boolean().default(false).describe(description);
export const onByDefault = (description: string) => z.boolean().default(true).describe(description);
