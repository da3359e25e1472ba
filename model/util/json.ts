import type { z } from 'zod';

/** Gives `undefined` for anything but JSON of that shape. */
export function parseJson<T>(schema: z.ZodType<T>, text: string | undefined): T | undefined {
  try {
    return schema.parse(JSON.parse(text ?? ''));
  } catch {
    return undefined;
  }
}

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** Objects are merged at every depth; anything else in `over` replaces what is under it. */
export function mergeJson(under: object, over: object): Record<string, unknown> {
  const below = new Map<string, unknown>(Object.entries(under));
  const merged = Object.entries(over).map(([key, value]: [string, unknown]) => {
    const present = below.get(key);
    return [key, isRecord(present) && isRecord(value) ? mergeJson(present, value) : value] as const;
  });
  return { ...under, ...Object.fromEntries(merged) };
}

/** As the API server does, takes an empty field for an absent one. */
export function withoutNulls(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutNulls);
  if (!isRecord(value)) return value;
  const filled = Object.entries(value).filter(([, inner]) => inner !== null);
  return Object.fromEntries(filled.map(([key, inner]) => [key, withoutNulls(inner)]));
}

/** Files on hosts are written with this: another layout would change their hashes, and so upgrade every node. */
export const jsonText = (value: unknown) => `${JSON.stringify(value, null, 2)}\n`;
