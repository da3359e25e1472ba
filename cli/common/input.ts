import { createReadStream } from 'node:fs';
import type { z } from 'zod';
import { LIMITS } from '../../model/api/limits.js';
import { CasementError, errorMessage } from '../../model/util/errors.js';
import { describeIssues } from '../../model/util/schema-errors.js';

/** Builds a usage error, which ends the command with exit code 2. */
export const usageError = (message: string) => new CasementError('Usage', message);

export function parseFlag<T>(schema: z.ZodType<T>, value: unknown, name: string): T {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  throw usageError(`${describeIssues(parsed.error, name).join('; ')}.`);
}

/** Reads a file, or stdin for `-`. It stops just past the size limit, so that the parser refuses the file. */
export async function readInput(file: string): Promise<Buffer> {
  const input: AsyncIterable<Buffer> = file === '-' ? process.stdin : createReadStream(file);
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of input) {
      chunks.push(chunk);
      size += chunk.length;
      if (size > LIMITS.fileBytes) break;
    }
  } catch (error) {
    throw usageError(`Cannot read ${file}: ${errorMessage(error)}`);
  }
  return Buffer.concat(chunks);
}
