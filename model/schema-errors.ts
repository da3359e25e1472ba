import type { z } from 'zod';

/** One line a fault, each with the path of its field. */
export function describeIssues(error: z.ZodError, root?: string): string[] {
  return error.issues.map((issue) => {
    const path = [...(root ? [root] : []), ...issue.path.map(String)].join('.');
    const message = issue.code === 'invalid_key' ? `the key ${issue.issues[0]?.message ?? ''}` : issue.message;
    return path ? `${path}: ${message}` : message;
  });
}
